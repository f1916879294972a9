"""ADD's remote sources. They are fetched with a build's network, and without the user's logins."""

import hashlib
import re
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from forkyard import progress
from forkyard.docker.parcels import Order
from forkyard.docker.words import Malformed
from forkyard.errors import HostError
from forkyard.host.urls import redact
from forkyard.images import apt, commands
from forkyard.images.access import Proxied, access
from forkyard.images.failure import StepFailed
from forkyard.network import forwarding, proxied
from forkyard.recipes.recipe import MTIME
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.cache import cached
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

_REPOSITORY = re.compile(r"(https?://[^#]+\.git|(git|ssh)://[^#]+|git@[^#]+)(#.*)?")
_CLONE = """\
git init --quiet /clone && cd /clone && git remote add -- origin "$1"
git fetch --quiet --depth=1 origin -- "$2" || git fetch --quiet origin -- "$2"
git checkout --quiet FETCH_HEAD
git submodule update --quiet --init --recursive
case $(git rev-parse HEAD) in "$3"*) ;; *) echo "error: its commit is not $3" >&2; exit 1 ;; esac
"""


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def is_repository(source: str) -> bool:
    return bool(_REPOSITORY.fullmatch(source))


def download(workspace: Workspace, url: str, checksum: str) -> Path:
    """A new folder with the one file. Raises StepFailed if that can't be had."""
    from forkyard.host.downloads import Client

    if not re.fullmatch(r"(sha(256|384|512):[0-9a-f]+)?", checksum):
        raise Malformed(f"{checksum!r} is not a checksum, such as sha256:HEX")
    store, folder = workspace.store, workspace.new_path()
    folder.mkdir()
    name = unquote(urlsplit(url).path).rpartition("/")[2]
    path = folder / (name if name.strip(".") and "\0" not in name else "__unnamed__")
    progress.detail(f"Downloading {redact(url)}")
    with ExitStack() as stack:
        network, proxy = stack.enter_context(access(store.settings)), None
        if isinstance(network, Proxied):
            # The proxy that judges a step's requests lives in a sandbox.
            box = Sandbox(store, Environment((workspace.empty(),)), Options(network))
            port = forwarding.forward(stack.enter_context(box), proxied.PORT, 0)
            proxy = f"http://127.0.0.1:{port}"
        try:
            with Client("", proxy=proxy) as client, path.open("xb") as file:
                client.fetch(url, file, store.settings.max_image_bytes)
        except HostError as error:
            raise StepFailed(error.cause, error.cause) from error
    path.chmod(0o600)
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        if checksum and (found := hashlib.file_digest(file, algorithm).hexdigest()) != expected:
            cause = f"{redact(url)} has the checksum {algorithm}:{found}."
            raise StepFailed(cause, cause)
    return folder


def clone(workspace: Workspace, base: Environment, url: str, commit: str, keeps_git: bool) -> Order:
    """The URL may end in #REVISION or #REVISION:FOLDER."""
    if not is_url(url):
        raise Malformed("ADD can clone only over http and https")
    store, (address, _, fragment) = workspace.store, url.partition("#")
    revision, _, folder = fragment.partition(":")
    inputs = "git", base.layers
    git, _ = cached(
        workspace, inputs, "Installing git", lambda: apt.install(store, workspace, base, ["git"])
    )
    tools = replace(base, layers=(*base.layers, git))
    with access(store.settings) as network, Sandbox(store, tools, Options(network)) as box:
        script = ["sh", "-ec", _CLONE, "sh", address, revision or "HEAD", commit]
        commands.check(box, f"Cloning {redact(address)}", script)
        layer = box.seal(workspace, mtime=MTIME)
    excluded = [] if keeps_git else ["**/.git"]
    return Order(Environment((layer,)), [f"/clone/{folder}"], excluded=excluded)

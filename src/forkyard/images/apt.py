"""Installs Debian packages as a new layer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote

from forkyard.errors import ForkyardError, HostError, InputError
from forkyard.host import debian
from forkyard.host.settings import Settings
from forkyard.images import dpkg, mirror_relay, sizes
from forkyard.images.access import Access, access
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Package
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

# apt would read a leading "-" as an option, a trailing one as "remove", and "./x.deb" as a file.
_NAME = r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[0-9]([\w.+~:-]*[\w+~])?)?"
_OPTIONS = (
    "Acquire::Retries=2",
    "Dpkg::Use-Pty=false",
    # The base keeps no parsed lists. For the length of a step, they spare each command a second.
    "Dir::Cache::pkgcache=pkgcache.bin",
)
_APT = ["apt-get", "--quiet", "--yes", *(f"--option={option}" for option in _OPTIONS)]
_UPDATE = [*_APT, "update", "--error-on=any"]
# Without Pattern-Only, an unknown name with a "." or a "+" is tried as a regular expression.
_INSTALL = [*_APT, "-o", "APT::Cmd::Pattern-Only=true", "install", "--no-install-recommends"]
_UNKNOWN = (
    r"(?m)^E: (?:Unable to locate package (\S+)|Package '(\S+)' has no installation candidate"
    r"|Version '(\S+)' for '(\S+)' was not found)"
)
_URI = re.compile(r"(?m)^'.*/(pool/.*)' ([^_ ]+)_\S+ (\d+) SHA256:(\w+)")
_MIRROR_REMEDY = "Check the network, or name a Debian mirror in FORKYARD_DEBIAN_MIRROR."


def install(
    store: Store,
    workspace: Workspace,
    environment: Environment,
    packages: Sequence[str],
    optional: Sequence[str] = (),
) -> tuple[str, list[Package]]:
    """Install packages, each NAME or NAME=VERSION. Return the layer and what it added or changed.

    Raises InputError for a package that Debian lacks, unless it is `optional`, HostError if the
    mirror can't be reached, and StepFailed if the installation itself fails.
    """
    _check_names(packages)
    timeout = store.settings.step_timeout
    with (
        access(store.settings) as network,
        relayed_mirror(store.settings, network) as lent,
        Sandbox(store, environment, Options(network, files=lent)) as sandbox,
    ):
        before = dpkg.installed(sandbox)
        _update(sandbox, timeout)
        packages = [*packages, *_available(sandbox, optional, timeout)]
        files = _files(sandbox, packages, timeout)
        sizes.admit(store.settings, "Debian", {name: file.size for name, file in files.items()})
        try:
            dpkg.run(sandbox, "apt-get install", [*_INSTALL, "--", *packages], timeout)
        except StepFailed as failure:
            if blamed := _blame(failure):
                raise blamed from failure
            raise
        dpkg.tidy(sandbox, timeout)
        changed = dpkg.pinned(dpkg.installed(sandbox) - before, files)
        return sandbox.seal(workspace), changed


@contextmanager
def relayed_mirror(settings: Settings, network: Access) -> Iterator[dict[str, bytes]]:
    """apt's files, with a relay in place of each archive. Errors name the archive all the same."""
    mirror = debian.find_mirror(settings)
    if mirror is None:
        yield {}
        return
    with ExitStack() as stack:
        relays = []
        for number, archive in enumerate(mirror.archives):
            site = stack.enter_context(mirror_relay.relay(mirror, archive))
            url = network.publish(f"debian-{number}", site).rstrip("/")
            relays.append(debian.Archive(url, archive.suites))
        try:
            yield debian.apt_files(mirror._replace(archives=tuple(relays)), proxies=False)
        except HostError as error:
            cause = error.cause
            for relay, archive in zip(relays, mirror.archives, strict=True):
                cause = cause.replace(relay.url, archive.url)
            raise HostError(cause, error.remedy) from error


def _check_names(packages: Sequence[str]) -> None:
    for package in packages:
        if not re.fullmatch(_NAME, package, re.ASCII):
            raise InputError(
                f"{package!r} is not the name of a Debian package.",
                "Give one at a time, in lower case, as NAME or NAME=VERSION.",
            )


def _update(sandbox: Sandbox, timeout: int) -> None:
    try:
        dpkg.run(sandbox, "apt-get update", _UPDATE, timeout)
    except StepFailed as failure:
        raise HostError(failure.cause, _MIRROR_REMEDY) from failure
    if sandbox.run(["sh", "-c", "ls /var/lib/apt/lists/*Packages*"]).exit_code != 0:
        raise HostError("apt has no mirror to install packages from.", _MIRROR_REMEDY)


def _available(sandbox: Sandbox, names: Sequence[str], timeout: int) -> list[str]:
    if not names:
        return []
    listing = ["apt-cache", "-o", "Dir::Cache::pkgcache=pkgcache.bin", "pkgnames"]
    return sorted(set(sandbox.run(listing, timeout=timeout).stdout.split()).intersection(names))


def _files(sandbox: Sandbox, packages: Sequence[str], timeout: int) -> dict[str, dpkg.File]:
    """What apt would download. Nothing if it can't tell, and the installation then says why."""
    argv = [*_INSTALL, "--print-uris", "--option=Acquire::ForceHash=SHA256", "--", *packages]
    found = _URI.findall(sandbox.run(argv, timeout=timeout).stdout)
    return {name: dpkg.File(unquote(path), int(size), sha256) for path, name, size, sha256 in found}


def _blame(failure: StepFailed) -> ForkyardError | None:
    """The error to raise instead, if the fault lies with the caller or the host."""
    if unknown := re.findall(_UNKNOWN, failure.log):
        names = ", ".join("=".join(filter(None, reversed(words))) for words in unknown)
        return InputError(
            f"Debian 12 has no package {names}.",
            "Look for its name with `apt-cache search` in `forkyard shell base --network host`.",
        )
    if re.search("No space left on device|don't have enough free space", failure.log):
        return HostError(
            "The disk filled up while apt ran.", "Free some space, or run forkyard gc."
        )
    if "E: Failed to fetch" in failure.log:
        return HostError(failure.cause, _MIRROR_REMEDY)
    return None

"""The user's logins to registries, where `docker login` and `podman login` leave them."""

import base64
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import msgspec

from forkyard import progress, text
from forkyard.errors import InputError
from forkyard.oci.references import DOCKER_HUB, canonical

_HUB_IN_HELPERS = "https://index.docker.io/v1/"
_HELPER_SECONDS = 60


class Login(NamedTuple):
    user: str
    secret: str

    @property
    def is_token(self) -> bool:
        """Whether the secret is a refresh token, and no password."""
        return self.user == "<token>"


class _Entry(msgspec.Struct):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _File(msgspec.Struct, rename="camel"):
    auths: dict[str, _Entry] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str = ""


class _Answer(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


def find(registry: str) -> Login | None:
    """Raises InputError for a file that can't be understood."""
    for path in filter(os.path.isfile, _files()):
        try:
            content = text.decode(path.read_bytes()).strip() or "{}"
            if login := _from_file(msgspec.json.decode(content, type=_File), registry):
                return login
        except (msgspec.DecodeError, ValueError):
            raise InputError(f"{path} is malformed.", "Remove it, and log in again.") from None
    return None


def _files() -> list[Path]:
    docker = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR", os.devnull))
    named = Path(os.environ.get("REGISTRY_AUTH_FILE", os.devnull))
    return [named, docker / "config.json", runtime / "containers/auth.json"]


def _from_file(file: _File, registry: str) -> Login | None:
    helpers = {_host(key): helper for key, helper in (file.cred_helpers or {}).items()}
    if (helper := helpers.get(registry, file.creds_store)) and (login := _ask(helper, registry)):
        return login
    entry = {_host(key): entry for key, entry in (file.auths or {}).items()}.get(registry, _Entry())
    if entry.identitytoken:
        return Login("<token>", entry.identitytoken)
    if entry.auth:
        return Login(*base64.b64decode(entry.auth).decode().partition(":")[::2])
    return Login(entry.username, entry.password) if entry.username else None


def _host(key: str) -> str:
    return canonical(re.sub(r"^https?://", "", key).partition("/")[0])


def _ask(helper: str, registry: str) -> Login | None:
    program = f"docker-credential-{helper}"
    server = (_HUB_IN_HELPERS if registry == DOCKER_HUB else registry).encode()
    try:
        done = subprocess.run(
            [program, "get"], input=server, capture_output=True, timeout=_HELPER_SECONDS
        )
        answer = None if done.returncode else msgspec.json.decode(done.stdout, type=_Answer)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        progress.warn(f"{program} doesn't work, so its logins are not used.")
        return None
    return Login(answer.username, answer.secret) if answer else None

"""Pulls a public image's layers from an OCI registry."""

import hashlib
import ipaddress
import re
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from forkyard.errors import HostError, InputError
from forkyard.host.downloads import Client, Download, Refused

_REMEDY = "Check the network and FORKYARD_BASE_IMAGE, or name a mirror in FORKYARD_DEBIAN_MIRROR."
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_REFERENCE = (
    r"(?:(?P<registry>localhost|[\w-]+(?:\.[\w-]+)+|(?:[\w.-]+|\[[0-9a-f:]+\]):\d{1,5})/)?"
    r"(?P<repository>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)

_Document = TypeVar("_Document")


class Reference(NamedTuple):
    """An image's address. `version` is a tag or a digest."""

    registry: str
    repository: str
    version: str

    @classmethod
    def parse(cls, name: str) -> "Reference":
        """Read a name as Docker does."""
        match = re.fullmatch(_REFERENCE, name, re.ASCII)
        if match is None:
            raise InputError(
                "The base_image setting is not the name of an image.",
                "Write it as [REGISTRY/]NAME[:TAG][@DIGEST], with no scheme or login.",
            )
        registry, repository = match["registry"], match["repository"]
        if registry in (None, "docker.io", "index.docker.io"):
            registry = "registry-1.docker.io"
            repository = repository if "/" in repository else f"library/{repository}"
        return cls(registry, repository, match["digest"] or match["tag"] or "latest")

    @property
    def url(self) -> str:
        """The repository's address: https, unless the registry is on this machine."""
        scheme = "http" if _is_loopback(f"//{self.registry}") else "https"
        return f"{scheme}://{self.registry}/v2/{self.repository}"


class _Platform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""


class _Descriptor(msgspec.Struct):
    digest: Annotated[str, msgspec.Meta(pattern=r"\Asha256:[0-9a-f]{64}\Z")]
    size: int
    platform: _Platform | None = None


class _Manifest(msgspec.Struct):
    """An image's manifest, or an index of them."""

    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


def pull(name: str, architecture: str, folder: Path) -> list[Path]:
    """Download an image's layers into a folder, lowest first, checking every digest."""
    reference = Reference.parse(name)
    platform = _Platform("linux", architecture)
    with Client(_REMEDY) as client:
        client.headers["Accept"] = ", ".join([*_MANIFEST_TYPES, "*/*"])
        repository = _Repository(client, reference)
        manifest = repository.manifest(reference.version)
        if chosen := next((m for m in manifest.manifests if m.platform == platform), None):
            manifest = repository.manifest(chosen.digest)
        if not manifest.config or repository.platform(manifest.config) != platform:
            raise HostError(f"{name} has no image for linux/{architecture}.", _REMEDY)
        return repository.blobs(manifest.layers, folder)


class _Repository:
    def __init__(self, client: Client, reference: Reference) -> None:
        self._client = client
        self._reference = reference

    def manifest(self, version: str) -> _Manifest:
        return self._document("manifests", version, _Manifest)

    def platform(self, config: _Descriptor) -> _Platform:
        return self._document("blobs", config.digest, _Platform)

    def blobs(self, blobs: list[_Descriptor], folder: Path) -> list[Path]:
        downloads = [
            Download(f"{self._reference.url}/blobs/{blob.digest}", folder / sha, sha, blob.size)
            for blob in blobs
            for sha in [blob.digest.removeprefix("sha256:")]
        ]
        self._client.download_all(set(downloads))
        return [download.path for download in downloads]

    def _document(self, kind: str, version: str, shape: type[_Document]) -> _Document:
        url = f"{self._reference.url}/{kind}/{version}"
        content = self._get(url)
        if ":" in version and version != f"sha256:{hashlib.sha256(content).hexdigest()}":
            raise HostError(f"{url} doesn't match its digest.", _REMEDY)
        return self._decode(content, shape)

    def _get(self, url: str) -> bytes:
        try:
            return self._client.get(url)
        except Refused as error:
            challenge = error.headers.get("WWW-Authenticate", "")
            if error.status != 401 or not challenge.lower().startswith("bearer "):
                raise
        self._client.headers.pop("Authorization", None)
        self._client.headers["Authorization"] = f"Bearer {self._token(challenge)}"
        return self._client.get(url)

    def _token(self, challenge: str) -> str:
        query = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', challenge)}
        realm = query.pop("realm", "")
        on_this_machine = _is_loopback(self._reference.url) and _is_loopback(realm)
        if not (realm.startswith("https://") or on_this_machine):
            raise HostError(f"{self._reference.registry} names no https token service.", _REMEDY)
        query.setdefault("scope", f"repository:{self._reference.repository}:pull")
        url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
        grant = self._decode(self._client.get(url), _Grant)
        token = grant.token or grant.access_token
        if not re.fullmatch(r"[!-~]+", token):
            raise HostError(f"{self._reference.registry} granted no token.", _REMEDY)
        return token

    def _decode(self, content: bytes, shape: type[_Document]) -> _Document:
        try:
            return msgspec.json.decode(content, type=shape)
        except msgspec.DecodeError as error:
            cause = f"{self._reference.registry} doesn't answer as a registry: {error}."
            raise HostError(cause, _REMEDY) from error


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False

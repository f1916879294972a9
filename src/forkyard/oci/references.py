"""Images' names."""

import ipaddress
import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from forkyard.errors import InputError

DOCKER_HUB = "registry-1.docker.io"

_REFERENCE = (
    r"(?:(?P<registry>localhost|[\w-]+(?:\.[\w-]+)+|(?:[\w.-]+|\[[0-9a-f:]+\]):\d{1,5})/)?"
    r"(?P<repository>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)


class Reference(NamedTuple):
    """An image's address. `version` is a tag or a digest."""

    registry: str
    repository: str
    version: str

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name as Docker does."""
        match = re.fullmatch(_REFERENCE, name, re.ASCII)
        if match is None:
            shown = re.sub(r"[^/]*@(?=.*/)", "", name)
            raise InputError(
                f"{shown!r} is not the name of an image.",
                "Give [REGISTRY/]NAME[:TAG][@DIGEST] in lower case, with no scheme or login.",
            )
        registry, repository = canonical(match["registry"] or DOCKER_HUB), match["repository"]
        if registry == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(registry, repository, match["digest"] or match["tag"] or "latest")

    def __str__(self) -> str:
        """As short as Docker would show it."""
        name = f"{self.registry}/{self.repository}"
        if self.registry == DOCKER_HUB:
            name = self.repository.removeprefix("library/")
        return f"{name}{'@' if self.is_digest else ':'}{self.version}"

    @property
    def is_digest(self) -> bool:
        return ":" in self.version

    @property
    def url(self) -> str:
        """The repository's address: https, unless the registry is on this machine."""
        scheme = "http" if is_loopback(f"//{self.registry}") else "https"
        return f"{scheme}://{self.registry}/v2/{self.repository}"


def canonical(registry: str) -> str:
    """Docker Hub has three names."""
    return DOCKER_HUB if registry in ("docker.io", "index.docker.io") else registry


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False

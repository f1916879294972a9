"""The JSON documents of an image, which OCI and Docker spell alike."""

import hashlib
import os
import re
from collections.abc import Callable, Generator
from typing import Annotated, BinaryIO, NamedTuple, Self, TypeVar

import msgspec

from forkyard.errors import HostError, InputError

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
TAG = "org.opencontainers.image.ref.name"
FULL_NAME = "io.containerd.image.name"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_DEEPEST_INDEX = 4

Digest = Annotated[str, msgspec.Meta(pattern=r"\Asha256:[0-9a-f]{64}\Z")]
_Document = TypeVar("_Document")


class Platform(msgspec.Struct, frozen=True, omit_defaults=True):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    @classmethod
    def native(cls) -> Self:
        """This machine's, by the names that Debian and OCI share."""
        if (machine := os.uname().machine) not in _ARCHITECTURES:
            raise HostError(f"forkyard can't run on {machine}.", "Use an x86-64 or arm64 machine.")
        return cls("linux", _ARCHITECTURES[machine])

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(r"(?:linux/)?(?!windows)(\w+)(?:/(v[\d.]+))?", text.lower())):
            raise InputError(f"{text!r} is not a Linux platform.", "Give one like linux/arm64.")
        return cls("linux", _ARCHITECTURES.get(match[1], match[1]), match[2] or "")

    def __str__(self) -> str:
        return "/".join(filter(None, (self.os, self.architecture, self.variant)))

    def suits(self, wanted: "Platform") -> bool:
        is_variant = not (self.variant and wanted.variant) or self.variant == wanted.variant
        return (self.os, self.architecture) == (wanted.os, wanted.architecture) and is_variant


class Descriptor(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True):
    media_type: str = ""
    digest: Digest
    size: int
    platform: Platform | None = None
    annotations: dict[str, str] | None = None

    @property
    def sha256(self) -> str:
        return self.digest.removeprefix("sha256:")


class Manifest(msgspec.Struct, rename="camel", omit_defaults=True):
    """An image's manifest, or an index of them."""

    schema_version: int = 0
    media_type: str = ""
    manifests: list[Descriptor] | None = None
    config: Descriptor | None = None
    layers: list[Descriptor] | None = None


class Saved(msgspec.Struct, rename="pascal"):
    """An entry of the manifest.json that `docker save` writes."""

    config: str
    layers: list[str]
    repo_tags: list[str] | None = None


class Found(NamedTuple):
    """An image whose layers have not been read yet."""

    name: str
    config: bytes
    open_layers: Callable[[int], Generator[BinaryIO, None, None]]
    """Their files, from the layer of that number up."""


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def decode(content: bytes, shape: type[_Document], name: str) -> _Document:
    """Raises InputError, which names the image."""
    try:
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name} is not an image: {error}.") from error


def choose(
    name: str, top: Manifest, wanted: Platform, read: Callable[[Descriptor], bytes]
) -> Manifest:
    """Go down through indexes to the platform's manifest."""
    for _ in range(_DEEPEST_INDEX):
        if top.config:
            return top
        offers = top.manifests or []
        fitting = [each for each in offers if not each.platform or each.platform.suits(wanted)]
        if not fitting:
            others = {str(each.platform) for each in offers} - {"unknown/unknown"}
            raise unsuited(name, wanted, ", ".join(sorted(others)) or "nothing")
        top = decode(read(min(fitting, key=lambda each: not each.platform)), Manifest, name)
    raise InputError(f"{name} is not an image: its indexes lead to no manifest.")


def unsuited(name: str, wanted: Platform, offered: object) -> InputError:
    """The error for an image of another platform."""
    return InputError(
        f"{name} has no image for {wanted}, only for {offered}.",
        "`forkyard import --platform` takes another, though it may not run here.",
    )

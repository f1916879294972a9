"""Chooses where the base comes from: a Debian mirror, or the official image."""

from typing import NamedTuple

from forkyard.errors import InputError
from forkyard.host import debian
from forkyard.host.settings import Settings
from forkyard.images.signatures import CannotVerify, Verifier
from forkyard.oci.documents import Platform


class FromMirror(NamedTuple):
    """Bootstrap from a mirror. If it was only found, not asked for, the image may stand in."""

    mirror: debian.Mirror
    verifier: Verifier
    asked_for: bool


class FromImage(NamedTuple):
    """Pull an image. `obstacle` says why not from the mirror, where the host names one."""

    name: str
    obstacle: str = ""


def choose(settings: Settings) -> FromMirror | FromImage:
    """Decide from the settings and the host's files, without using the network."""
    mirror = None if settings.base_from == "image" else debian.find_mirror(settings)
    asked_for = settings.base_from == "mirror" or bool(settings.debian_mirror)
    if mirror is None:
        if settings.base_from == "mirror":
            raise InputError(
                "The base is set to come from a mirror, but this machine names none.",
                "Set FORKYARD_DEBIAN_MIRROR, or FORKYARD_BASE_FROM=image.",
            )
        return FromImage(settings.base_image)
    try:
        return FromMirror(mirror, Verifier.find(settings), asked_for)
    except CannotVerify as error:
        if asked_for:
            raise
        return FromImage(settings.base_image, error.cause)


def architecture() -> str:
    """This machine's, by the name that Debian and OCI share."""
    return Platform.native().architecture

"""When PyTorch's CPU builds take the place of its usual ones, which bring gigabytes of CUDA."""

from forkyard.host import nvidia
from forkyard.host.settings import Settings

PROJECTS = frozenset(
    f"torch{suffix}"
    for suffix in ("", "audio", "codec", "data", "rec", "text", "vision", "ao", "tune")
)
"""No other name is ever asked of PyTorch's index."""


def choice(settings: Settings) -> str:
    """The word "none" or "auto", or the address of an index of CPU builds, with any login."""
    if settings.torch_index == "auto" and any(nvidia.DEVICES.glob("nvidia[0-9]*")):
        return "none"
    return settings.torch_index

"""Says how large a download will be before it is made, and refuses one that is too large."""

from collections.abc import Mapping

from forkyard import progress
from forkyard.host.settings import Settings
from forkyard.images.failure import StepFailed

_WORTH_SAYING = 10 * 10**6
_MAX_NAMED = 3


def admit(settings: Settings, kind: str, sizes: Mapping[str, int]) -> None:
    """Announce a download of packages. Raises StepFailed if the settings don't allow so much."""
    if 0 < settings.max_download < sum(sizes.values()):
        cause = (
            f"The step would download {_describe(kind, sizes)}, which is more than the limit of "
            f"{_readable(settings.max_download)}. To allow it, raise FORKYARD_MAX_DOWNLOAD."
        )
        raise StepFailed(cause, cause)
    announce(kind, sizes)


def announce(kind: str, sizes: Mapping[str, int]) -> None:
    """Report the packages, given with their sizes in bytes, unless they come to little."""
    if sum(sizes.values()) >= _WORTH_SAYING:
        progress.step(f"Downloading {_describe(kind, sizes)}")


def _describe(kind: str, sizes: Mapping[str, int]) -> str:
    largest = sorted(sizes, key=lambda name: (-sizes[name], name))[:_MAX_NAMED]
    named = ", ".join(f"{name} {_readable(sizes[name])}" for name in largest)
    count = f"{len(sizes)} {kind} package{'s' * (len(sizes) != 1)}"
    return f"{_readable(sum(sizes.values()))} in {count} ({named})"


def _readable(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"

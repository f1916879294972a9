"""The bounds on what one source may expand to."""

from forkyard.errors import InputError
from forkyard.host.settings import Settings


class Allowance:
    """Counts the files and bytes of the source called `label`; raises InputError past a limit."""

    def __init__(self, label: str, settings: Settings) -> None:
        self._label = label
        self._settings = settings
        self._files = 0
        self._bytes = 0

    def spend(self, size: int, *, files: int = 1) -> None:
        self._files += files
        self._bytes += max(size, 0)
        if self._files > self._settings.max_source_files:
            raise self._exceeded(self._settings.max_source_files, "files")
        if self._bytes > self._settings.max_source_bytes:
            raise self._exceeded(self._settings.max_source_bytes, "bytes")

    def _exceeded(self, limit: int, unit: str) -> InputError:
        return InputError(
            f"{self._label} holds more than the limit of {limit:,} {unit}.",
            f"If you trust it, raise FORKYARD_MAX_SOURCE_{unit.upper()}.",
        )

"""Telling a tree's date from the times of its files."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime

_DAY = 86400
_EARLIEST = 946684800 + _DAY
# What reproducible builds write in place of a time, besides 1970, 1980 and 2000.
_PLACEHOLDERS = (
    1153704088,  # Rust's tar library, and so maturin
    1451606400,  # Flit, PDM and Poetry
    1580601600,  # Hatch
)
_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|tox\.(ini|toml)|noxfile\.py|hatch\.toml|pipfile"
    r"|[^/]*\.lock|pylock[^/]*\.toml|environment[^/]*\.ya?ml|\.python-version)$"
    r"|(requirements|constraints).*\.(txt|in)$",
    re.IGNORECASE,
)


def declares_dependencies(path: str) -> bool:
    """Whether a change to this file may call for packages that are newer than the rest."""
    return _MANIFEST.search(path) is not None


def newest(times: Mapping[str, float]) -> tuple[datetime, str] | None:
    """The latest believable time among files, and a phrase that names its file."""
    horizon = time.time() + _DAY
    real = ((at, path) for path, at in times.items() if at < horizon and _is_real(at))
    if latest := max(real, default=None):
        name = latest[1].encode(errors="replace").decode()
        return moment(latest[0]), f"modification time of {name}"
    return None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def _is_real(seconds: float) -> bool:
    return seconds > _EARLIEST and int(seconds) not in _PLACEHOLDERS

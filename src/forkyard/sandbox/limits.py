"""The limits that a sandbox may be given, and the checks on them."""

import math
import re
from typing import Literal, NamedTuple

import msgspec

from forkyard.errors import InputError

_UNITS = "kmgt"
_LEAST_MEMORY = 16 * 2**20
_LEAST_DISK = 2**20
_LEAST_PROCESSES = 4
_MOST_PROCESSES = 2**22
_LARGEST = 2**60


class Limits(NamedTuple):
    """What was asked for. None leaves it to the default."""

    memory: int | None = None
    processes: int | None = None
    cpus: float | None = None
    disk: int | None = None
    lifetime: float | None = None


class Limit(msgspec.Struct, frozen=True):
    """A limit that is in force: bytes, processes, cores or seconds, and what enforces it."""

    value: float
    by: Literal["cgroup", "rlimit", "affinity", "polling", "timer"]


class Usage(msgspec.Struct, frozen=True):
    """What a sandbox has used since it started."""

    cpu_seconds: float
    peak_memory: int
    """In bytes: with a cgroup, of all processes and cached files; else of the largest process."""


def checked(
    memory: int | str | None = None,
    processes: int | None = None,
    cpus: float | None = None,
    disk: int | str | None = None,
    lifetime: float | None = None,
) -> Limits:
    """Limits from what a user gave. Raises InputError for one that makes no sense."""
    if processes is not None and not isinstance(processes, int):
        raise InputError(f"{processes!r} is not a number of processes.", "Give a whole number.")
    return Limits(
        None if memory is None else _size("memory", memory, _LEAST_MEMORY),
        None
        if processes is None
        else int(_within("processes", processes, _LEAST_PROCESSES, _MOST_PROCESSES)),
        None if cpus is None else _within("cpus", cpus, 0.01, 10_000),
        None if disk is None else _size("disk", disk, _LEAST_DISK),
        None if lifetime is None else _within("lifetime", lifetime, 0.1, 10**9),
    )


def _size(name: str, given: object, least: int) -> int:
    parts = re.fullmatch(
        r"(\d{1,20}(?:\.\d*)?|\.\d+) *(?:([kmgt])i?)?b?", str(given).strip().lower()
    )
    if not parts:
        raise InputError(f"{given!r} is not a size for {name}.", "Give one such as 512M or 2G.")
    size = int(float(parts[1]) * 1024 ** (_UNITS.index(parts[2]) + 1 if parts[2] else 0))
    if not least <= size <= _LARGEST:
        raise InputError(
            f"{given!r} is too {'little' if size < least else 'much'} {name}.",
            f"Give at least {least >> 20}M. A number without a unit is bytes.",
        )
    return size


def _within(name: str, given: object, least: float, most: float) -> float:
    if not isinstance(given, int | float) or math.isnan(given) or not least <= given <= most:
        raise InputError(
            f"{given!r} can't be a limit on {name}.", f"Give a number from {least} to {most}."
        )
    return given

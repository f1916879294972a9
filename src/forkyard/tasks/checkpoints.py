"""Weighted checkpoints, and the file of a Harbor folder that lists them."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from forkyard.errors import InputError
from forkyard.linux.patterns import Exclusions
from forkyard.tasks import files

FILE = "tests/checkpoints.toml"
FORMAT = 1

Kind = Literal["run", "file", "may_change", "judge"]
_KINDS: tuple[Kind, ...] = ("run", "file", "may_change", "judge")


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One thing to score from 0 to 1. It has just one of `run`, `file`, `may_change`, `judge`."""

    name: str
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 1.0
    tags: tuple[str, ...] = ()
    cap: bool = False
    """Whether its score is the most that the reward can be, and has no weight."""
    run: str | None = None
    needs_reward: bool = False
    """Whether the command must write a reward, so that its exit status says nothing."""
    file: str | None = None
    absent: bool = False
    equals: str | None = None
    contains: str | None = None
    matches: str | None = None
    may_change: tuple[str, ...] | None = None
    judge: str | None = None

    @property
    def kind(self) -> Kind:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)


class Listing(msgspec.Struct, forbid_unknown_fields=True):
    """The file."""

    checkpoint: tuple[Checkpoint, ...]
    threshold: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    format: int = FORMAT


def read(folder: Path) -> Listing:
    """Raises InputError."""
    listing = files.toml(folder, FILE, Listing)
    if listing.format > FORMAT:
        raise InputError(f"{FILE} has format {listing.format}.", "Upgrade forkyard.")
    for point in listing.checkpoint:
        if problem := _problem(point, listing):
            raise InputError(f"In {FILE}, the checkpoint {point.name!r} {problem}.")
    if not any(point.weight and not point.cap for point in listing.checkpoint):
        raise InputError(f"In {FILE}, no checkpoint has any weight.")
    return listing


def _problem(point: Checkpoint, listing: Listing) -> str:
    if sum(other.name == point.name for other in listing.checkpoint) > 1:
        return "is there twice"
    if sum(getattr(point, kind) is not None for kind in _KINDS) != 1:
        return f"must have just one of {', '.join(_KINDS)}"
    has_rules = (point.equals, point.contains, point.matches) != (None, None, None)
    if (has_rules or point.absent) and point.file is None:
        return "has a rule for a file, and names none"
    try:
        re.compile(point.matches or "")
        Exclusions(list(point.may_change or ()))
    except (re.error, ValueError) as error:
        return f"has a bad pattern: {error}"
    return ""

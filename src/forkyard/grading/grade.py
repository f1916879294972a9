"""What an attempt is worth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from forkyard.sandbox.writable import Change


class Check(msgspec.Struct, frozen=True):
    """One test or checkpoint. Its score is None if it is ungraded."""

    name: str
    kind: str
    """For a test, "FAIL_TO_PASS", "PASS_TO_PASS" or "suite"; for a checkpoint, its key."""
    score: float | None
    weight: float = 1.0
    note: str = ""


class Grade(msgspec.Struct, frozen=True):
    """The verdict on an attempt. `reward` is None only if nothing could be graded."""

    reward: float | None
    resolved: bool
    flags: tuple[str, ...] = ()
    """A line for each thing that the attempt did to its grading, as "KIND: WHAT"."""
    cause: str = ""
    """Why it is not resolved."""
    checks: tuple[Check, ...] = ()
    ungraded: tuple[str, ...] = ()
    """The names of the checks that could not be scored."""
    scores: dict[str, float] = {}
    """Any further figures, by name."""
    capabilities: dict[str, float] = {}
    """The reward over the checks that have each tag."""
    patch: str = ""
    log: str = ""

    def __repr__(self) -> str:
        shown = ("reward", "resolved", "flags", "cause")
        return f"Grade({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


@dataclass(frozen=True)
class Question:
    """What a judge is asked. All but the first three come from the attempt, and may be lies."""

    instruction: str
    criterion: str
    rubric: str
    transcript: Sequence[object]
    changes: Sequence[Change]
    read: Callable[[str], bytes]
    """Gives a file as the attempt left it, or a hidden one under /tests."""


Judge = Callable[[Question], float]
"""Gives a score from 0 to 1."""


@dataclass(frozen=True)
class Rules:
    """How to grade."""

    whole_suite: bool = False
    online: bool = False
    judge: Judge | None = None
    transcript: Sequence[object] = ()

"""What comes of a candidate."""

from collections.abc import Callable
from typing import Any, NamedTuple

from forkyard.errors import InputError


class Rejected(InputError):
    """A candidate makes no sound task. Its cause is the reason."""


class Candidate(NamedTuple):
    """`prove` must pickle. It gives the task's record, if it has one, or raises InputError."""

    id: str
    title: str
    prove: Callable[[], dict[str, Any] | None]

"""What forkyard and a reporter inside a sandbox say to each other, in any language.

They share a folder. The reporter reads a `Plan` from the file "plan", if there is one, and appends
one JSON event a line to the file "report". Where a runner has a structured report of its own, its
reporter only passes that on, in lines of the form `DIALECT VERB TEXT`, and a `Dialect` reads them.
"""

import io
import os
from collections.abc import Callable, Iterator, Mapping

import msgspec

from forkyard.results.outcomes import Outcome

PLAN = "plan"
REPORT = "report"
_LARGEST_REPORT = 256 * 2**20


class Injection(msgspec.Struct, frozen=True):
    """How a language gets its reporter loaded."""

    files: dict[str, bytes]
    """Contents by path, relative to the shared folder."""
    prepend: dict[str, str] = {}
    """Entries to put first in colon-separated variables."""
    defaults: dict[str, str] = {}
    """Variables to set unless they are set already."""
    options: dict[str, str] = {}
    """Words to put first in space-separated variables."""
    dialects: dict[str, "Dialect"] = {}


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which tests to run. The default is all of them."""

    selected: tuple[str, ...] = ()
    """Only these tests, and those under these files, classes and folders."""
    done: tuple[str, ...] = ()
    """Not these exact tests."""
    abandoned: tuple[str, ...] = ()
    """Nothing in these scopes, which must not even be loaded."""
    fatal: tuple[str, ...] = ()
    """Those of `done` that hung or killed their runner, for one that can't leave out so many."""


class _Event(msgspec.Struct, tag_field="event", tag=str.lower):
    pass


class Begin(_Event):
    """A runner starts. One command may start several."""

    is_rough: bool = False
    """Whether it may run more than the plan selects, and be silent while it works."""
    separators: tuple[str, ...] = ()
    """What a rough runner's ids have between a test and its parts, other than "::"."""


class End(_Event):
    """A runner returns, with the problem that made it give up, if any."""

    problem: str = ""


class Enter(_Event):
    """Work starts on a scope (a file, a class) and not on any one test. Scopes nest."""

    id: str
    stage: str


class Leave(_Event):
    """The work on a scope is done."""

    id: str


class Uncollected(_Event):
    """A scope's tests could not be loaded."""

    id: str
    message: str = ""


class Recognised(_Event):
    """One of the plan's selected ids names something."""

    id: str


class Found(_Event):
    """A test is due to run."""

    id: str


class Deselected(_Event):
    """The runner's own options leave a test out."""

    id: str


class Collected(_Event):
    """A runner has listed all its tests."""


class Start(_Event):
    """A test starts, with its setup."""

    id: str


class Result(_Event):
    """The outcome of a test or of a part of it. Of several for one id, the worst stands."""

    id: str
    outcome: Outcome
    message: str = ""


class Stop(_Event):
    """A test is over, with its teardown."""

    id: str


class Output(_Event):
    """What a runner would have printed, had it not been asked for a report instead."""

    text: str


Event = (
    Begin
    | End
    | Enter
    | Leave
    | Uncollected
    | Recognised
    | Found
    | Deselected
    | Collected
    | Start
    | Result
    | Stop
    | Output
)

Dialect = Callable[[str, str], Iterator[Event]]
"""Turns a verb and its text into events. It may raise ValueError for text that makes no sense."""


class Reader:
    """Decodes an open report as it grows. A stranger's code can write to it, so assume nothing."""

    def __init__(self, descriptor: int, dialects: Mapping[str, Dialect] | None = None) -> None:
        self.damaged = False
        self._dialects = dialects or {}
        self._descriptor = descriptor
        self._offset = 0
        self._decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)

    def read(self) -> Iterator[Event]:
        """The new events. A bad line, or a report that is too large, sets `damaged` for good."""
        size = os.fstat(self._descriptor).st_size
        self.damaged |= not self._offset <= size <= _LARGEST_REPORT
        if self.damaged:
            return
        for line in io.BytesIO(os.pread(self._descriptor, size - self._offset, self._offset)):
            if not line.endswith(b"\n"):
                return
            try:
                # Python 2 encodes lone surrogates, which UTF-8 forbids.
                found = self._decode(line.decode(errors="replace"))
            except (ValueError, RecursionError):
                self.damaged = True
                return
            self._offset += len(line)
            yield from found

    def _decode(self, line: str) -> list[Event]:
        name, _, rest = line.partition(" ")
        if dialect := self._dialects.get(name):
            verb, _, text = rest.removesuffix("\n").partition(" ")
            return list(dialect(verb, text))
        return [self._decoder.decode(line)]

"""Narrows a rough runner's events to the tests that were selected."""

import re
from collections.abc import Iterator, Sequence

from forkyard.results import events
from forkyard.results.events import Event

_OF_A_TEST = (events.Found, events.Start, events.Result, events.Stop, events.Uncollected)


class Sieve:
    """Few runners can select by exact id. Their reporters come near, and this does the rest."""

    def __init__(self, selected: Sequence[str]) -> None:
        self._selected = set(selected)
        self._runner = events.Begin()
        self._obstacles: dict[str, str] = {}
        self._broken = ""

    def sift(self, event: Event) -> Iterator[Event]:
        """The event, unless it is about another test, after any news of a selected id."""
        if isinstance(event, events.Begin):
            self._runner = event
        if not (self._selected and self._runner.is_rough and isinstance(event, _OF_A_TEST)):
            yield event
        elif chosen := self._selected.intersection(self._lineage(event.id)):
            yield from map(events.Recognised, chosen)
            yield event
        elif isinstance(event, events.Uncollected):
            self._obstacles[event.id] = event.message
            self.obstruct(event.message or f"{event.id} could not be loaded")
        elif isinstance(event, events.Result) and event.outcome in ("failed", "error"):
            self._obstacles[event.id] = event.message or f"{event.id} failed"

    def obstruct(self, reason: str) -> None:
        """Note a failure that may have kept any test from showing itself."""
        self._broken = self._broken or reason

    def excuse(self, name: str) -> str:
        """What may have kept a selected test from showing itself, if anything."""
        known = (
            self._obstacles[scope] for scope in self._lineage(name) if scope in self._obstacles
        )
        return next(known, "") or self._broken

    def _lineage(self, name: str) -> list[str]:
        """An id, and those of the tests, groups, file and folders that it lies in."""
        path = re.split("::| ", name)[0]  # A slash in a title names no folder.
        separators = "|".join(map(re.escape, ("::", *self._runner.separators)))
        folders = re.finditer("/", path)
        return [name, *(name[: m.start()] for m in (*re.finditer(separators, name), *folders))]

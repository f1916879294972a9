"""Reads PHPUnit's TeamCity log, which unlike its XML survives a fatal error.

A test's id is CLASS::METHOD, followed by " with data set ..." where it has one.
"""

import re
from collections.abc import Iterator

from forkyard.results import events
from forkyard.results.events import Event, Plan

_MESSAGE = re.compile(r"##teamcity\[(\w+)(.*)\]\s*$")
_FIELD = re.compile(r"(\w+)='((?:\|.|[^|'])*)'")
_ESCAPES = {"n": " ", "r": ""}


def selection(plan: Plan) -> dict[str, bytes]:
    """A file with the plan as a pattern for --filter, or with nothing."""

    def any_of(names: tuple[str, ...]) -> str:
        return "|".join(re.sub(r"([^\w\x80-\U0010ffff])", r"\\\1", name) for name in names)

    excluded = f"(?!({any_of(plan.fatal)})$)" if plan.fatal else ""
    pattern = f"/^{excluded}({any_of(plan.selected)})/" if plan.selected or plan.fatal else ""
    return {"php/filter": pattern.encode()}


class TeamCity:
    """The dialect."""

    def __init__(self) -> None:
        self._test = self._suite = ""
        self._remaining = 0
        self._has_failures = False

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        if verb == "begin":
            yield events.Begin(is_rough=True, separators=(" with data set ", "\\"))
        elif verb == "end":
            yield from [events.Collected()] * (text == "0")
            has_stopped = self._has_failures and self._remaining > 0 and not self._test
            yield events.End(f"it stopped with {self._remaining} tests to go" * has_stopped)
        elif message := _MESSAGE.search(text):
            fields = {
                name: re.sub(r"\|(.)", lambda m: _ESCAPES.get(m[1], m[1]), value)
                for name, value in _FIELD.findall(message[2])
            }
            yield from self._read(message[1], fields)

    def _read(self, kind: str, fields: dict[str, str]) -> Iterator[Event]:
        located = fields.get("locationHint", "").partition("::")[2].removeprefix("\\")
        name = self._test or f"{self._suite}::{fields.get('name', '')}"
        said = fields.get("message", "")
        if self._test and not self._test.endswith(f"::{fields.get('name')}"):
            return  # The log has what a test prints, too.
        match kind:
            case "testCount":
                self._remaining, self._has_failures = int(fields.get("count", 0)), False
                yield events.Collected()
            case "testSuiteStarted" if "::" not in located:
                self._suite = located
            case "testStarted":
                self._test = located or name
                self._remaining -= 1
                yield events.Start(self._test)
            case "testFailed":
                self._has_failures = True
                is_assertion = "Failed asserting" in said or "type" in fields
                yield events.Result(name, "failed" if is_assertion else "error", said)
            case "testIgnored":
                yield events.Result(name, "skipped", said)
            case "testFinished" if self._test:
                self._test = ""
                # Any failure or skip that it had stands.
                yield from (events.Result(name, "passed"), events.Stop(name))

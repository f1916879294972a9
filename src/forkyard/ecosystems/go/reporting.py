"""Reads what `go test -json` prints. A test's id is PACKAGE::NAME, and NAME may be Test/subtest."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from forkyard.ecosystems.guests import TOLD
from forkyard.results import events
from forkyard.results.console import first_error
from forkyard.results.events import Event
from forkyard.results.outcomes import Outcome

_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_DUE = f"{TOLD}due "
_FRAME = re.compile(r"\s*(=== [A-Z]+|--- (PASS|FAIL|SKIP):) ")
_PANIC = re.compile(r"(?m)^(panic|fatal error): .*")
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_LINES_KEPT = 200


class _Line(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


@dataclass
class _Package:
    running: dict[str, deque[str]] = field(default_factory=dict)
    """What each unfinished test has printed."""
    started: set[str] = field(default_factory=set)
    has_failures: bool = False
    due: list[str] = field(default_factory=list)
    printed: deque[str] = field(default_factory=lambda: deque(maxlen=_LINES_KEPT))
    panic: str = ""


class TestJson:
    """The dialect. Before Go 1.24, what concerns the compiler comes as plain lines."""

    def __init__(self) -> None:
        self._packages: dict[str, _Package] = {}
        self._compiler: deque[str] = deque(maxlen=_LINES_KEPT)
        self._has_run = False

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        if verb == "begin":
            self._has_run = False
            yield events.Begin(is_rough=True, separators=("/",))
        elif verb == "end":
            if text != "0" and not self._has_run:
                yield events.Uncollected("go test", first_error("".join(self._compiler)))
            yield from (events.Collected(), events.End())
        else:
            try:
                line = msgspec.json.decode(text, type=_Line)
            except msgspec.DecodeError:
                line = _Line("build-output", output=f"{text}\n")
            yield from self._read(line)

    def _read(self, line: _Line) -> Iterator[Event]:
        package = self._packages.setdefault(line.package, _Package())
        if unbuilt := not line.test and _UNBUILT.match(line.output):
            self._has_run = self._packages.setdefault(unbuilt[1], _Package()).has_failures = True
            yield events.Uncollected(unbuilt[1], self._complaint(unbuilt[1]))
        if line.output.startswith(_DUE):
            package.due.append(line.output.removeprefix(_DUE).strip())
        elif line.output:
            yield from self._print(line, package)
        elif line.test:
            yield from _test(line, package)
        elif line.action in _OUTCOMES:
            self._has_run = True
            yield from _conclude(line, self._packages.pop(line.package))

    def _print(self, line: _Line, package: _Package) -> Iterator[Event]:
        if line.action == "build-output":
            self._compiler.append(line.output)
        elif not _FRAME.match(line.output):
            package.running.get(line.test, package.printed).append(line.output)
            if not package.panic and (panic := _PANIC.match(line.output)):
                package.panic = panic[0]
        if not line.output.startswith("=== "):
            yield events.Output(line.output)

    def _complaint(self, package: str) -> str:
        said = "".join(self._compiler)
        own = re.search(rf"(?m)^# {re.escape(package)}(_test)?\b.*\n", said)
        return first_error(said[own.end() :] if own else said)


def _test(line: _Line, package: _Package) -> Iterator[Event]:
    name = f"{line.package}::{line.test}"
    if line.action in ("run", "cont"):
        package.started.add(line.test)
        package.running.setdefault(line.test, deque(maxlen=_LINES_KEPT))
        yield events.Start(name)
    elif line.action == "pause":
        yield events.Stop(name)
    elif outcome := _OUTCOMES.get(line.action):
        printed = "".join(package.running.pop(line.test, ()))
        package.has_failures |= outcome == "failed"
        said = _PANIC.search(printed)
        message = "" if outcome == "passed" else said[0] if said else " ".join(printed.split())
        yield from (events.Result(name, outcome, message), events.Stop(name))


def _conclude(line: _Line, package: _Package) -> Iterator[Event]:
    """A panic ends a package's process. The tests that it kept from starting are still due."""
    reason = package.panic or first_error("".join(package.printed))
    for test in package.running:
        name = f"{line.package}::{test}"
        yield from (events.Result(name, "error", reason), events.Stop(name))
    if line.action != "fail":
        return
    if not (package.has_failures or package.running):
        failure = events.Result(line.package, "error", reason)
        yield failure if package.started else events.Uncollected(line.package, reason)
    for test in package.due if package.started else ():
        if test not in package.started:
            yield events.Found(f"{line.package}::{test}")

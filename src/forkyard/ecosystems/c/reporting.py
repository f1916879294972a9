"""Reads the reports of ctest, Meson and Automake, and of GoogleTest and Catch2 under them.

A harness's test is a program. Where that is a whole GoogleTest or Catch2 suite, its cases take its
place, as TEST::CASE.
"""

import posixpath
import re
from collections.abc import Iterator

import msgspec

from forkyard.results import events, junit
from forkyard.results.console import first_error
from forkyard.results.events import Event
from forkyard.results.names import Names
from forkyard.results.outcomes import Outcome

_MESON: dict[str, Outcome] = {
    "OK": "passed",
    "SKIP": "skipped",
    "IGNORED": "skipped",
    "EXPECTEDFAIL": "xfailed",
    "FAIL": "failed",
    "UNEXPECTEDPASS": "failed",
}
_AUTOMAKE: dict[str, Outcome] = {
    "PASS": "passed",
    "SKIP": "skipped",
    "XFAIL": "xfailed",
    "FAIL": "failed",
    "XPASS": "failed",
}
_FAILURES = ("failed", "error")
_CATCH_FAILURES = ("Failure", "Exception", "FatalErrorCondition")


class _MesonTest(msgspec.Struct):
    name: str
    result: str
    command: list[str] = []
    stdout: str | None = None
    stderr: str | None = None


class Harness:
    """The dialect."""

    def __init__(self) -> None:
        self._cases: dict[str, list[junit.Case]] = {}
        """By program, until its harness reports on it."""
        self._names = Names()
        self._has_results = False

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        name, _, content = text.rpartition(" ")
        match verb:
            case "begin":
                self._has_results, self._names = False, Names()
                yield events.Begin(is_rough=True, separators=(".",))
            case "gtest":
                cases = junit.cases(junit.document(content))
                self._cases[name] = [c._replace(name=f"{c.group}.{c.name}") for c in cases]
            case "catch":
                self._cases[name] = list(_catch_cases(content))
            case "ctest":
                yield from self._ctest(content)
            case "meson":
                yield from self._meson(msgspec.json.decode(text, type=_MesonTest))
            case "automake":
                result, _, path = name.partition(" ")
                said = first_error(junit.decoded(content).rstrip().rpartition("\n")[0])
                outcome = _AUTOMAKE.get(result, "error")
                yield from self._test(path, outcome, said, posixpath.basename(path))
            case "end":
                for program in list(self._cases):
                    yield from self._test(program, "passed", "", program)
                if self._has_results or text == "0":
                    yield events.Collected()
                yield events.End()

    def _ctest(self, content: str) -> Iterator[Event]:
        for _, name, outcome, message in junit.cases(junit.document(content)):
            # ctest calls it a skip too when it can't find a program, or a fixture fails.
            if outcome == "skipped" and not re.match(r"SKIP_|$|Disabled", message):
                outcome = "error"
            yield from self._test(name, outcome, message, name)

    def _meson(self, test: _MesonTest) -> Iterator[Event]:
        program = posixpath.basename(test.command[-1]) if test.command else ""
        said = first_error(f"{test.stdout or ''}\n{test.stderr or ''}")
        return self._test(_meson_name(test.name), _MESON.get(test.result, "error"), said, program)

    def _test(self, name: str, outcome: Outcome, message: str, program: str) -> Iterator[Event]:
        self._has_results = True
        name, cases = self._names.unique(name), self._cases.pop(program, [])
        for case in cases:
            yield events.Result(self._names.unique(f"{name}::{case.name}"), *case[2:])
        if not cases or (outcome in _FAILURES and all(c.outcome not in _FAILURES for c in cases)):
            yield events.Result(name, outcome, "" if outcome == "passed" else message)


def _catch_cases(content: str) -> Iterator[junit.Case]:
    """Catch2's JUnit report has sections in place of test cases, so this is its own format."""
    root = junit.document(content)
    for case in () if root is None else root.iter("TestCase"):
        name, overall = case.get("name", ""), case.find("OverallResult")
        if overall is not None and overall.get("success") == "true":
            yield junit.Case(
                "", name, "passed" if overall.get("skips", "0") == "0" else "skipped", ""
            )
            continue
        marks = (e for e in case.iter() if e.get("success") == "false" or e.tag in _CATCH_FAILURES)
        words = "".join(next(marks, case).itertext()).split()
        yield junit.Case("", name, "failed", " ".join(words))


def _meson_name(shown: str) -> str:
    """Meson shows "project:suite / name", or from 1.10 on "suite - project:name"."""
    return shown.partition(" / ")[2] or re.sub(r"^(\S+ - )?[^\s:]+:(?!:)", "", shown)

"""Reads the reports of ctest, Meson and Automake, and of GoogleTest and Catch2 under them.

A harness's test is a program. Where that is a whole GoogleTest or Catch2 suite, its cases take its
place, as TEST::CASE.
"""

import posixpath
import re
from collections.abc import Iterator

import msgspec

from forkyard.ecosystems import guests
from forkyard.results import events, junit
from forkyard.results.console import first_error
from forkyard.results.events import Event, Plan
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


class _MesonTest(msgspec.Struct):
    name: str
    result: str
    command: list[str] = []
    stdout: str | None = None
    stderr: str | None = None


def filters(plan: Plan) -> dict[str, bytes]:
    """The selected cases, unless some test is selected whole."""
    cases = [re.sub(r" #\d+$", "", name.partition("::")[2]) for name in plan.selected]
    return {"c/cases": guests.lines(cases if all(cases) else ())}


class Harness:
    """The dialect."""

    def __init__(self) -> None:
        self._cases: dict[str, list[junit.Case]] = {}
        self._has_results = False

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        name, _, content = text.rpartition(" ")
        match verb:
            case "begin":
                self._has_results = False
                yield events.Begin(is_rough=True)
            case "gtest" | "catch":
                self._cases[name] = list(_cases(verb, content))
            case "ctest":
                yield from self._ctest(content)
            case "meson":
                test = msgspec.json.decode(text, type=_MesonTest)
                program = posixpath.basename(test.command[-1]) if test.command else ""
                said = first_error(f"{test.stdout or ''}\n{test.stderr or ''}")
                yield from self._test(
                    _meson_name(test.name), _MESON.get(test.result, "error"), said, program
                )
            case "automake":
                result, _, path = name.partition(" ")
                said = first_error(junit.decoded(content).rstrip().rpartition("\n")[0])
                yield from self._test(
                    path, _AUTOMAKE.get(result, "error"), said, posixpath.basename(path)
                )
            case "end":
                for program in list(self._cases):
                    yield from self._test(program, "passed", "", program)
                if self._has_results or text == "0":
                    yield events.Collected()
                yield events.End()

    def _ctest(self, content: str) -> Iterator[Event]:
        names = Names()
        for case in junit.cases(junit.document(content)):
            # ctest calls it a skip too when it can't find a program, or a fixture fails.
            is_missing = case.outcome == "skipped" and not re.match(
                r"SKIP_|$|Disabled", case.message
            )
            yield from self._test(
                names.unique(case.name),
                "error" if is_missing else case.outcome,
                case.message,
                case.name,
            )

    def _test(self, name: str, outcome: Outcome, message: str, program: str) -> Iterator[Event]:
        self._has_results = True
        cases, names = self._cases.pop(program, []), Names()
        for case in cases:
            yield events.Result(names.unique(f"{name}::{case.name}"), case.outcome, case.message)
        if not cases or (outcome in _FAILURES and all(c.outcome not in _FAILURES for c in cases)):
            yield events.Result(name, outcome, "" if outcome == "passed" else message)


def _cases(framework: str, content: str) -> Iterator[junit.Case]:
    root = junit.document(content)
    if framework == "gtest":
        yield from (case._replace(name=f"{case.group}.{case.name}") for case in junit.cases(root))
        return
    # Catch2's JUnit report has sections in place of test cases, so this is its own format.
    for case in () if root is None else root.iter("TestCase"):
        overall = case.find("OverallResult")
        marks = {} if overall is None else overall.attrib
        outcome: Outcome = (
            "failed"
            if marks.get("success") != "true"
            else "skipped"
            if marks.get("skips", "0") != "0"
            else "passed"
        )
        said = [
            e
            for e in case.iter()
            if e.get("success") == "false"
            or e.tag in ("Failure", "Exception", "FatalErrorCondition")
        ]
        message = (
            " ".join("".join(said[0].itertext()).split()) if said and outcome == "failed" else ""
        )
        yield junit.Case("", case.get("name", ""), outcome, message)


def _meson_name(shown: str) -> str:
    """Meson shows "project:suite / name", or from 1.10 on "suite - project:name"."""
    return shown.partition(" / ")[2] or re.sub(r"^(\S+ - )?[^\s:]+:(?!:)", "", shown)

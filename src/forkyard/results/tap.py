"""The Test Anything Protocol, which many runners print, and some only print."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forkyard.results import events
from forkyard.results.console import plain
from forkyard.results.names import Names
from forkyard.results.outcomes import Outcome

_LONGEST_LINE = 2**14
_MOST_POINTS = 10**6
_INDENT = 4
_POINT = re.compile(
    r"(not )?ok\b(?: +(\d+)\b)?(?: +-)? *(.*?)(?:(?:^| )# +((?i:skip|todo|time=).*?))?( \{)?$"
)
_PLAN = re.compile(r"1\.\.(\d{1,9})")
_MESSAGE = re.compile(r"(?:message|error|operator): +(?![>|])(.*)")


@dataclass
class _Test:
    id: str
    outcome: Outcome
    message: str = ""


class Stream:
    """Reads a command's standard output, which may or may not turn out to be TAP.

    A test is a subtest, or a point outside any subtest. Where comments head the points, as tape's
    do, a test is the points under one comment.
    """

    def __init__(self) -> None:
        self._rest = b""
        self._tests: list[_Test] = []
        self._names = Names()
        self._is_declared = self._is_fresh = self._is_in_yaml = False
        self._planned: int | None = None
        self._points = 0
        self._bailed_out = ""
        self._heading = ""
        self._subtests: list[str] = []
        self._reason = ""

    def write(self, data: bytes) -> None:
        """Add output."""
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:_LONGEST_LINE]
        for line in lines if len(self._tests) < _MOST_POINTS else ():
            self._read(plain(line[:_LONGEST_LINE].decode(errors="replace")).rstrip())

    def events(self) -> Iterator[events.Event]:
        """What it amounts to. Nothing, unless it had results and a version or a plan."""
        if not (self._tests and (self._is_declared or self._planned is not None)):
            return
        yield events.Begin(is_rough=True)
        yield from (events.Result(test.id, test.outcome, test.message) for test in self._leaves())
        if self._heading:  # Its plan would have closed it.
            yield events.Result(self._heading, "error", "The run ended in this test")
        yield events.Collected()
        if self._planned is None or self._points != self._planned:
            plan = "no plan" if self._planned is None else f"a plan of {self._planned}"
            yield events.End(self._bailed_out or f"{self._points} TAP results, and {plan}")
        else:
            yield events.End(self._bailed_out)

    def _leaves(self) -> Iterator[_Test]:
        """A group counts only if it has failed by itself."""
        has_failures: dict[str, bool] = {}
        for test in self._tests:
            for group in re.finditer("::", test.id):
                name = test.id[: group.start()]
                has_failures[name] = has_failures.get(name) or test.outcome == "failed"
        for test in self._tests:
            if test.id not in has_failures or (
                test.outcome == "failed" and not has_failures[test.id]
            ):
                yield test

    def _read(self, line: str) -> None:
        text = line.lstrip(" ")
        depth = (len(line) - len(text)) // _INDENT
        if self._is_in_yaml or (text == "---" and line != text):
            self._is_in_yaml = text != "..."
            self._explain(text)
        elif line.startswith("TAP version "):
            self._is_declared = self._is_fresh = True
            self._heading = ""
        elif text.startswith("# Subtest: "):
            # Its own point comes last, as far in as this comment is.
            del self._subtests[depth:]
            self._subtests.append(_unescaped(text.removeprefix("# Subtest: ")))
            self._is_fresh = False
        elif line.startswith("# ") and (self._is_fresh or self._heading):
            self._head(line[2:])
        elif point := _POINT.match(text):
            self._point(point, depth)
        elif plan := _PLAN.match(line):
            self._planned = (self._planned or 0) + int(plan[1])
            self._heading = ""
        elif line.startswith("Bail out!"):
            self._bailed_out = line

    def _head(self, comment: str) -> None:
        self._is_fresh = False
        if comment.startswith("SKIP "):
            self._tests.append(_Test(self._names.unique(comment[5:]), "skipped"))
        self._heading = self._names.unique(comment)

    def _point(self, point: re.Match[str], depth: int) -> None:
        failed, number, title, directive, opens = point.groups()
        self._is_fresh = False
        self._points += not depth
        outcome = _outcome(bool(failed), (directive or "").upper())
        title = _unescaped(title) or number or str(self._points)
        is_subtest = opens or len(self._subtests) > depth
        del self._subtests[depth:]
        if self._heading:
            self._tests.append(_Test(self._heading, outcome, title if failed else ""))
        elif is_subtest or not depth or outcome in ("skipped", "xfailed"):
            name = self._names.unique("::".join([*self._subtests, title]))
            self._tests.append(_Test(name, outcome, self._reason if failed else ""))
            self._reason = ""
        elif failed:
            self._reason = title
        if opens:
            self._subtests.append(title)

    def _explain(self, text: str) -> None:
        last = self._tests[-1] if self._tests else None
        if (
            last
            and last.outcome == "failed"
            and not last.message
            and (said := _MESSAGE.match(text))
        ):
            last.message = said[1].strip("'\"")


def _outcome(has_failed: bool, directive: str) -> Outcome:
    if directive.startswith("TODO"):
        return "xfailed" if has_failed else "skipped"
    if has_failed:
        return "failed"
    return "skipped" if directive.startswith("SKIP") else "passed"


def _unescaped(title: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", title).strip()

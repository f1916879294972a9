"""Reads what Rust's test harness prints as JSON.

A test's id is FILE::NAME, where FILE is the root of its crate, such as src/lib.rs. A doc test's is
the name that rustdoc gives it, such as "src/lib.rs - add (line 5)".
"""

import posixpath
from collections import deque
from collections.abc import Iterator

import msgspec

from forkyard.ecosystems.guests import TOLD
from forkyard.results import events
from forkyard.results.console import first_error
from forkyard.results.events import Event
from forkyard.results.outcomes import Outcome

_OUTCOMES: dict[str, Outcome] = {
    "ok": "passed",
    "failed": "failed",
    "ignored": "skipped",
    "allowed_failure": "xfailed",
}


class _Line(msgspec.Struct):
    type: str
    event: str = ""
    name: str = ""
    stdout: str = ""
    message: str = ""


class Libtest:
    """The dialect. Cargo runs one test program at a time."""

    def __init__(self) -> None:
        self._has_run = self._has_failures = False
        self._file = ""
        self._doc_folder: str | None = None
        self._due: set[str] = set()
        self._printed: deque[str] = deque(maxlen=2000)

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        if verb == "line" and TOLD in text:
            verb, _, text = text.partition(TOLD)[2].partition(" ")
        match verb:
            case "begin":
                self._has_run = False
                yield events.Begin(is_rough=True, separators=(" - ",))
            case "program" | "docs":
                self._has_run, self._has_failures, self._file, self._due = True, False, text, set()
                self._doc_folder = text if verb == "docs" else None
                self._printed.clear()
            case "due":
                self._due.add(text)
                yield events.Found(self._id(text))
            case "line":
                yield from self._read(text)
            case "status":
                outcome: Outcome = "passed" if text == "0" else "failed"
                yield events.Result(self._file, outcome, f"Judged by its exit status alone: {text}")
            case "unloaded":
                yield events.Uncollected(self._file, self._complaint())
            case "documented" if text != "0" and not self._has_failures:
                yield events.Uncollected(f"{self._file} (doc tests)", self._complaint())
            case "end":
                if text != "0" and not self._has_run:
                    yield events.Uncollected("cargo test", self._complaint())
                yield from (events.Collected(), events.End())

    def _read(self, text: str) -> Iterator[Event]:
        # What a test's child prints without a newline comes first on the line.
        noise, start, rest = text.partition('{ "type": "')
        try:
            line = msgspec.json.decode(start + rest, type=_Line)
        except msgspec.DecodeError:
            line, noise = _Line(""), text
        if noise:
            self._printed.append(noise)
            yield events.Output(f"{noise}\n")
        if line.type != "test" or (self._doc_folder is None and line.name not in self._due):
            return
        name = self._id(line.name)
        if line.event == "started":
            yield events.Start(name)
        elif outcome := _OUTCOMES.get(line.event):
            self._has_failures |= outcome == "failed"
            message = "" if outcome == "passed" else line.message or _reason(line.stdout)
            yield events.Output(f"test {name} ... {line.event}\n{line.stdout}")
            yield from (events.Result(name, outcome, message), events.Stop(name))

    def _id(self, name: str) -> str:
        if self._doc_folder is None:
            return f"{self._file}::{name}"
        path, separator, item = name.partition(" - ")
        return posixpath.normpath(f"{self._doc_folder}/{path}") + separator + item

    def _complaint(self) -> str:
        return first_error("\n".join(self._printed))


def _reason(printed: str) -> str:
    _, has_panicked, panic = printed.partition("panicked at ")
    return (
        " ".join(panic.partition("\nnote: ")[0].split()) if has_panicked else first_error(printed)
    )

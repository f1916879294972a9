"""One start of a test command, with reporters injected, watched from outside its sandbox."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import msgspec

from forkyard.ecosystems.known import ECOSYSTEMS
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import Suite
from forkyard.results import events
from forkyard.results.console import Console
from forkyard.results.tally import Tally
from forkyard.sandbox.process import Execution
from forkyard.sandbox.sandbox import Sandbox

_POLL_SECONDS = 0.25

Ending = int | Literal["hung", "overtime", "damaged", "uncollected"]
"""An exit status, or why the command was stopped."""


@dataclass(frozen=True)
class Watcher:
    """Sends a suite's events to `tally` and its output to `console`."""

    box: Sandbox
    suite: Suite
    tally: Tally
    console: Console
    patience: float
    """How many seconds may pass without progress."""
    deadline: float
    """When to stop in any case, by `time.monotonic`."""
    deadline_if_uncollected: float
    """When to stop if something could not be collected."""

    def run(self, plan: events.Plan) -> Ending:
        """Run the command once. Nothing that it started, and nothing injected, is left."""
        self.tally.restart()
        with self._injected(plan) as (exports, reader):
            command = self.box.command(exports + self.suite.command, directory=self.suite.directory)
            hear = self.console.write
            process = self.box.start(command, on_stdout=hear, on_stderr=hear)
            try:
                ending = self._follow(process, reader)
            finally:
                process.finish(0)
                process.signal()
            self._catch_up(reader)
        return "damaged" if reader.damaged else ending

    @contextmanager
    def _injected(self, plan: events.Plan) -> Iterator[tuple[str, events.Reader]]:
        folder = f"{SCRATCH}/tests-{os.urandom(6).hex()}"
        injections = [ecosystem.reporters(folder) for ecosystem in ECOSYSTEMS]
        files = {events.REPORT: b""}
        if plan != events.Plan():
            files[events.PLAN] = msgspec.json.encode(plan)
        for injection in injections:
            files |= injection.files
        for path, content in files.items():
            self.box.write(f"{folder}/{path}", content)
        # Opened before the tests start, so that they can't put something else in its place.
        report = self.box.connection.open(f"{folder}/{events.REPORT}", os.O_RDONLY)
        try:
            yield "".join(map(_exports, injections)), events.Reader(report)
        finally:
            os.close(report)
        self.box.run(self.box.command(["rm", "-rf", folder], directory="/"))

    def _follow(self, process: Execution, reader: events.Reader) -> Ending:
        last_progress, output = time.monotonic(), self.console.size
        while (result := process.wait(_POLL_SECONDS)) is None:
            now = time.monotonic()
            if self._catch_up(reader) or (self.console.size > output and self._between_runners()):
                last_progress = now
            output = self.console.size
            if reader.damaged:
                return "damaged"
            if now > self.deadline:
                return "overtime"
            is_broken = self.tally.uncollected and self.tally.position.collected
            if is_broken and now > self.deadline_if_uncollected:
                return "uncollected"
            if now - last_progress > self.patience:
                return "hung"
        return result.exit_code

    def _between_runners(self) -> bool:
        """Whether a user's command is doing work of its own, whose only sign is its output."""
        position = self.tally.position
        return self.suite.runner == "command" and not (position.runners or position.scopes)

    def _catch_up(self, reader: events.Reader) -> bool:
        news = False
        for event in reader.read():
            self.tally.add(event)
            news = True
        return news


def _exports(injection: events.Injection) -> str:
    """Bash for the variables, since only the sandbox's shell knows their present values."""
    settings = [
        *(f"{k}={shlex.quote(v)}${{{k}:+:${k}}}" for k, v in injection.prepend.items()),
        *(f"{k}=${{{k}:-{shlex.quote(v)}}}" for k, v in injection.defaults.items()),
    ]
    return "".join(f"export {setting}; " for setting in settings)

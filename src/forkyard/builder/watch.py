"""One start of a test command, with reporters injected, watched from outside its sandbox."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from forkyard.builder.injection import injected
from forkyard.recipes.recipe import Suite
from forkyard.results import events, tap
from forkyard.results.console import Console, first_error
from forkyard.results.sieve import Sieve
from forkyard.results.tally import Tally
from forkyard.sandbox.connection import Command
from forkyard.sandbox.process import Execution
from forkyard.sandbox.sandbox import Sandbox

_POLL_SECONDS = 0.25
_PATIENCE_WITH_COMPILERS = 5

Ending = int | Literal["hung", "overtime", "damaged", "uncollected"]
"""An exit status, or why the command was stopped."""


@dataclass(frozen=True)
class Watcher:
    """Sends the events of one part of a suite to `tally`, and its output to `console`."""

    box: Sandbox
    suite: Suite
    tally: Tally
    sieve: Sieve
    console: Console
    patience: float
    """How many seconds may pass without progress."""
    deadline: float
    """When to stop in any case, by `time.monotonic`."""
    deadline_if_uncollected: float
    """When to stop if something could not be collected."""

    def prepare(self) -> bool:
        """Compile the tests, where that is a command of its own. Whether they can now run."""
        suite, hear = self.suite, self.console.write
        if not suite.prepare:
            return True
        command = self._command(suite.prepare)
        timeout = max(self.deadline - time.monotonic(), _POLL_SECONDS)
        result = self.box.run(command, timeout=timeout, on_stdout=hear, on_stderr=hear)
        if result.exit_code:
            failure = events.Uncollected(suite.prepare, first_error(result.stdout + result.stderr))
            self._hear([events.Begin(is_rough=True), failure, events.End()])
        return not result.exit_code

    def run(self, plan: events.Plan) -> Ending:
        """Run the command once. Nothing that it started, and nothing injected, is left."""
        self.tally.restart()
        suite, printed = self.suite, tap.Stream()

        def on_stdout(data: bytes) -> None:
            self.console.write(data)
            if suite.runner == "command" and not self.tally.position.began:
                printed.write(data)

        with injected(self.box, suite, plan, self.patience) as (exports, report):
            command = self._command(exports + suite.command)
            process = self.box.start(command, on_stdout=on_stdout, on_stderr=self.console.write)
            try:
                ending = self._follow(process, report)
            finally:
                process.finish(0)
                process.signal()
            self._hear(report.read())
        if not self.tally.position.began:
            self._hear(printed.events())
        return "damaged" if report.damaged else ending

    def _command(self, script: str) -> Command:
        suite = self.suite
        path = {"PATH": f"{suite.path}:{self.box.variables.get('PATH', '')}"} if suite.path else {}
        return self.box.command(script, variables=path, directory=suite.directory, user=suite.user)

    def _follow(self, process: Execution, report: events.Reader) -> Ending:
        last_progress, output = time.monotonic(), self.console.size
        while (result := process.wait(_POLL_SECONDS)) is None:
            now = time.monotonic()
            if self._hear(report.read()) or (self.console.size > output and self._is_in_the_dark()):
                last_progress = now
            output = self.console.size
            if report.damaged:
                return "damaged"
            if now > self.deadline:
                return "overtime"
            is_broken = self.tally.uncollected and self.tally.position.collected
            if is_broken and now > self.deadline_if_uncollected:
                return "uncollected"
            if now - last_progress > self._patience():
                return "hung"
        return result.exit_code

    def _is_in_the_dark(self) -> bool:
        """Whether the command is doing work whose only sign is its output."""
        position = self.tally.position
        if position.is_rough:
            return not position.tests
        return self.suite.runner == "command" and not (position.runners or position.scopes)

    def _patience(self) -> float:
        position = self.tally.position
        may_be_compiling = position.is_rough and not (position.tests or position.scopes)
        return self.patience * (_PATIENCE_WITH_COMPILERS if may_be_compiling else 1)

    def _hear(self, reported: Iterable[events.Event]) -> bool:
        """Whether there was any progress among the events."""
        news = False
        for event in reported:
            if isinstance(event, events.Output):
                self.console.write(event.text.encode(errors="replace"))
                continue
            news = True
            for kept in self.sieve.sift(event):
                self.tally.add(kept)
        return news

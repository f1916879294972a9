"""Adds up events into results, over every start of a test command."""

from dataclasses import dataclass, field

from forkyard.results import events
from forkyard.results.outcomes import Outcome, TestResult

_RANK = {"passed": 0, "xpassed": 1, "xfailed": 2, "skipped": 2, "failed": 3, "error": 3}
_LONGEST_LINE = 500


@dataclass
class Position:
    """Where one start of the command has got to."""

    runners: int = 0
    """How many have begun and not ended."""
    began: bool = False
    is_rough: bool = False
    """What the latest to begin said of itself."""
    collected: bool = False
    problem: str = ""
    due: list[str] = field(default_factory=list)
    """The tests that it collected."""
    tests: dict[str, None] = field(default_factory=dict)
    """Those in progress."""
    scopes: dict[str, str] = field(default_factory=dict)
    """The stage of each open scope, outermost first."""


class Tally:
    """Everything known so far. Call `restart` before the events of each further start."""

    def __init__(self) -> None:
        self.position = Position()
        self.results: dict[str, TestResult] = {}
        self.uncollected: dict[str, None] = {}
        self.recognised: set[str] = set()
        self.deselected: set[str] = set()
        self.abandoned: list[str] = []
        self.fatal: list[str] = []
        self._due: dict[str, None] = {}

    def restart(self) -> None:
        """Forget where the last start had got to."""
        self.position = Position()

    def add(self, event: events.Event) -> None:
        """Take in one event."""
        position = self.position
        match event:
            case events.Found(name):
                self._due[name] = None
                position.due.append(name)
            case events.Start(name):
                self._due[name] = position.tests[name] = None
            case events.Result(name, outcome, message):
                self.record(name, outcome, message)
            case events.Stop(name):
                position.tests.pop(name, None)
            case events.Enter(name, stage):
                position.scopes[name] = stage
            case events.Leave(name):
                position.scopes.pop(name, None)
            case events.Uncollected(name, message):
                self.uncollected[name] = None
                self.record(name, "error", message)
            case events.Recognised(name):
                self.recognised.add(name)
            case events.Deselected(name):
                self.deselected.add(name)
            case events.Collected():
                position.collected = True
            case events.Begin(is_rough):
                position.began, position.is_rough = True, is_rough
                position.runners += 1
                position.scopes.clear()
            case events.End(problem):
                position.runners -= 1
                position.problem = position.problem or one_line(problem)

    def record(self, name: str, outcome: Outcome, message: str) -> None:
        """Note an outcome, unless the test already has one as bad."""
        known = self.results.get(name)
        if known is None or _RANK[outcome] > _RANK[known.outcome]:
            self.results[name] = TestResult(name, outcome, one_line(message))

    def blame(self, what_happened: str) -> list[str]:
        """Make an error of whatever was in progress, so that it isn't run again, and name it."""
        for name in self.position.tests:
            self.record(name, "error", what_happened)
        self.fatal += self.position.tests
        if self.position.tests or not self.position.scopes:
            return list(self.position.tests)
        name, stage = self.position.scopes.popitem()
        self.record(name, "error", f"{what_happened}, in {stage}")
        self.abandoned.append(name)
        if stage == "collection":
            self.uncollected[name] = None
        return [f"{stage} of {name}"]

    def pending(self) -> list[str]:
        """Tests that the latest start collected, and that have no outcome."""
        return [name for name in self.position.due if name not in self.results]

    def done(self) -> tuple[str, ...]:
        """Tests that were collected and have an outcome."""
        return tuple(name for name in self._due if name in self.results)

    def absorb(self, other: "Tally") -> None:
        """Add the final results of another command."""
        for result in other.final():
            self.record(result.id, result.outcome, result.message)
        self.uncollected |= other.uncollected
        self.recognised |= other.recognised
        self.deselected |= other.deselected

    def final(self) -> tuple[TestResult, ...]:
        """Every result, with an error for each test that never ran."""
        missing = (name for name in self._due if name not in self.results)
        return (*self.results.values(), *(TestResult(n, "error", "Never ran") for n in missing))


def one_line(text: str) -> str:
    """A stranger's text, short and safe to print on a terminal."""
    start = text[:_LONGEST_LINE]
    return "".join(letter if letter.isprintable() else " " for letter in start).strip()

"""What one run of a suite showed."""

import msgspec

from forkyard.results.outcomes import PASSES, Counts, TestResult


class Report(msgspec.Struct, frozen=True):
    """Every result of a suite. A test that was collected and never ran is an error."""

    results: tuple[TestResult, ...] = ()
    uncollected: tuple[str, ...] = ()
    """Ids of what could not be loaded. Each is among the results too, as an error."""
    interruptions: tuple[str, ...] = ()
    """One line for each time that the runner hung, died or gave up."""
    log: str = ""
    """Console output, with its middle left out when it is long."""
    seconds: float = 0.0
    deselected: int = 0
    """How many tests the runner's own options left out."""
    is_cut_short: bool = False
    """Whether a build stopped it, so as to mend what could not be collected first."""

    @property
    def tests(self) -> Counts:
        """How many results had each outcome."""
        return Counts.of(self.results)

    @property
    def failures(self) -> list[TestResult]:
        """The results that are failures or errors."""
        return [result for result in self.results if result.outcome in ("failed", "error")]

    @property
    def passing(self) -> set[str]:
        """The ids of the tests that passed."""
        return {result.id for result in self.results if result.outcome in PASSES}

    @property
    def collection_errors(self) -> set[str]:
        """Why things could not be collected."""
        unloaded = set(self.uncollected)
        return {result.message for result in self.results if result.id in unloaded}

    @property
    def ran(self) -> int:
        """How many results are not skips."""
        return len(self.results) - self.tests.skipped

    @property
    def collected(self) -> bool:
        """Whether there was at least one test, and no collection error."""
        return bool(self.results) and not self.uncollected

    @property
    def finished(self) -> bool:
        """Whether the suite ran to its end by itself, without being stopped or restarted."""
        return not self.interruptions

    @property
    def ok(self) -> bool:
        """Whether it ran to its end, had results, and none is a failure or an error."""
        tests = self.tests
        return self.finished and bool(self.results) and not (tests.failed or tests.errors)

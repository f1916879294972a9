"""What remains to be said of the best attempt: why its tests fail."""

from msgspec.structs import replace

from forkyard import progress
from forkyard.builder.attempts import Attempt
from forkyard.builder.verify import run_suite
from forkyard.errors import InputError
from forkyard.images import serving
from forkyard.results.diagnosis import cause_of, diagnose
from forkyard.results.outcomes import Diagnosis
from forkyard.store.store import Store

_RERUNS = 2
_MOST_RERUN = 50
_RERUN_SECONDS = 60
_QUICK_SECONDS = 1
"""Slower tests that all fail a second time are not given a third."""


def diagnosis(store: Store, attempt: Attempt) -> tuple[Diagnosis, ...]:
    """What still fails, by cause. Tests that show no cause are run again to find the flaky."""
    if attempt.failed_step:
        return (Diagnosis("installation", 0, attempt.verification.cause),)
    return diagnose(attempt.report, _flaky(store, attempt))


def _flaky(store: Store, attempt: Attempt) -> set[str]:
    report, suite = attempt.report, attempt.plan.recipe.suite
    suspects = [
        result.id
        for result in report.failures
        if cause_of(result.message) == "project" and result.id not in report.uncollected
    ][:_MOST_RERUN]
    flaky: set[str] = set()
    settings = replace(store.settings, suite_timeout=_RERUN_SECONDS)
    for _ in range(_RERUNS):
        if not (suite and (ids := [name for name in suspects if name not in flaky])):
            break
        progress.step(f"Running {len(ids)} of the failed tests again")
        try:
            with serving.start(store, attempt.environment) as box:
                again = run_suite(box, suite, ids, settings=settings)
        except InputError:  # Some ids differ from run to run.
            break
        flaky |= {result.id for result in again.results if result.outcome == "passed"}
        if not flaky and again.seconds > _QUICK_SECONDS:
            break
    return flaky

import pytest

from forkyard.results import outcomes
from forkyard.results.report import Report
from forkyard.results.verdict import judge


def report(uncollected=(), interruptions=(), **counts):
    results = tuple(
        outcomes.TestResult(f"{outcome}{n}", outcome, "why")
        for outcome, count in counts.items()
        for n in range(count)
    )
    return Report(results, uncollected, interruptions)


@pytest.mark.parametrize(
    ("given", "verdict", "cause"),
    [
        (None, "built", ""),
        (report(passed=9, failed=1, skipped=50, xfailed=50), "verified", ""),
        (report(xpassed=1), "verified", ""),
        (report(passed=89, error=11), "partial", "89 of 100 tests passed; 11 with: why"),
        (report(["error0"], passed=99, error=1), "partial", "error0 could not be collected: why"),
        (report(passed=99, interruptions=["Hung", "Died"]), "partial", "Hung (and 1 more)"),
        (report(failed=2), "failed", "0 of 2 tests passed; 2 with: why"),
        (report(skipped=2), "failed", "Every test was skipped; 2 with: why"),
        (report(interruptions=["Died"]), "failed", "Died"),
    ],
)
@pytest.mark.parametrize("optional", [True, False])
def test_verdicts(given, verdict, cause, optional):
    assert judge(given, optional=optional) == (verdict, cause)


def test_finding_nothing_fails_unless_the_suite_was_a_guess():
    assert judge(report(), optional=True) == ("built", "")
    assert judge(report(), optional=False) == ("failed", "No tests were found")

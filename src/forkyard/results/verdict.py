"""The verdict that a report adds up to."""

from collections import Counter

from forkyard.results.outcomes import Verdict
from forkyard.results.report import Report
from forkyard.results.tally import one_line

_PERCENT_TO_PASS = 90


def judge(report: Report | None, *, optional: bool) -> tuple[Verdict, str]:
    """The verdict on a project that installed, and one line on why it fell short, if it did.

    `report` is None where there is no suite. Finding no tests is fine in an `optional` one.
    """
    if report is None or (optional and report.finished and not report.results):
        return "built", ""
    cause = one_line(_shortfall(report))
    if not cause:
        return "verified", ""
    return "partial" if report.tests.passed else "failed", cause


def is_enough(passed: int, ran: int) -> bool:
    """Whether so many passes verify a suite."""
    return passed * 100 >= ran * _PERCENT_TO_PASS


def _shortfall(report: Report) -> str:
    tests, ran = report.tests, report.ran
    if report.interruptions:
        return report.interruptions[0] + and_others(len(report.interruptions))
    if report.uncollected:
        first = report.uncollected[0]
        message = next((result.message for result in report.results if result.id == first), "")
        return f"{first} could not be collected{and_others(len(report.uncollected))}: {message}"
    if not report.results:
        return "No tests were found"
    if not ran:
        return "Every test was skipped" + _commonest(report, "skipped", "xfailed")
    if not is_enough(tests.passed, ran):
        return f"{tests.passed} of {ran} tests passed" + _commonest(report, "failed", "error")
    return ""


def and_others(count: int) -> str:
    """What follows the first of so many."""
    return f" (and {count - 1} more)" if count > 1 else ""


def _commonest(report: Report, *outcomes: str) -> str:
    messages = Counter(r.message for r in report.results if r.outcome in outcomes and r.message)
    return "".join(f"; {count} with: {message}" for message, count in messages.most_common(1))

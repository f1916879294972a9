"""Outcomes of tests, and their counts."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import msgspec

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]
Verdict = Literal["verified", "partial", "built", "failed"]
Cause = Literal[
    "network",
    "credential",
    "variable",
    "gpu",
    "missing-file",
    "dependency",
    "timeout",
    "flaky",
    "project",
    "installation",
]


PASSES: tuple[Outcome, ...] = ("passed", "xpassed")

BY_EXIT_STATUS = "Judged by its exit status alone"
"""How the message begins of a command whose runner is unknown."""


class TestResult(msgspec.Struct, frozen=True, omit_defaults=True):
    """One test. Its id is the one that its own runner selects it by."""

    id: str
    outcome: Outcome
    message: str = ""
    """For a failure, error or skip, one line on why."""

    @property
    def is_by_exit_status(self) -> bool:
        """Whether it stands for a whole command, and not for a test that a runner reported."""
        return self.message.startswith(BY_EXIT_STATUS)


class Counts(msgspec.Struct, frozen=True):
    """How many tests had each outcome. An xfailed test is skipped, an xpassed one passed."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, results: Iterable[TestResult]) -> "Counts":
        """Count the results."""
        seen = Counter(result.outcome for result in results)
        return cls(
            passed=seen["passed"] + seen["xpassed"],
            failed=seen["failed"],
            errors=seen["error"],
            skipped=seen["skipped"] + seen["xfailed"],
        )

    def __str__(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in msgspec.structs.asdict(self).items())


class Diagnosis(msgspec.Struct, frozen=True):
    """Tests that fail for one kind of reason."""

    cause: Cause
    tests: int
    """How many."""
    evidence: str
    """The commonest of their messages."""
    examples: tuple[str, ...] = ()
    """The ids of the first few."""

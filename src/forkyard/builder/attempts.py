"""Tries recipes, and repairs of them, until one verifies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.builder.verify import run_suite
from forkyard.ecosystems.protocol import Ecosystem, Failure
from forkyard.errors import InputError
from forkyard.images.executor import Executor
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Recipe, Suite
from forkyard.results.outcomes import Verdict
from forkyard.results.report import Report
from forkyard.results.verdict import judge
from forkyard.sources.source import Source
from forkyard.store.environment import Environment, Verification
from forkyard.store.workspace import Workspace

_MAX_REPAIRS = 8
# Losing a suite that fails is no improvement.
_RANKS: dict[Verdict, int] = {"failed": 0, "built": 0, "partial": 1, "verified": 2}


class AppliedRepair(msgspec.Struct, frozen=True):
    """A rule that changed the recipe, and the evidence that called for it."""

    rule: str
    evidence: str


class Plan(msgspec.Struct, frozen=True):
    """A recipe, and the repairs that led to it."""

    recipe: Recipe
    repairs: tuple[AppliedRepair, ...] = ()


class Attempt(NamedTuple):
    """A plan, and what came of it. After a failed step, `environment` is what preceded it."""

    plan: Plan
    environment: Environment
    verification: Verification
    report: Report
    failure: Failure | None

    @property
    def score(self) -> tuple[int, int, bool]:
        """Higher is better. Passes come first, so that skipping tests never wins a verdict."""
        found = self.verification
        return found.tests.passed, _RANKS[found.verdict], found.installed


class Trials:
    """Attempts on one source."""

    def __init__(
        self, workspace: Workspace, base: Environment, source: Source, ecosystem: Ecosystem
    ) -> None:
        self._workspace = workspace
        self._base = base
        self._source = source
        self._ecosystem = ecosystem

    def best(self, proposals: Sequence[Recipe]) -> Attempt:
        """Try until nothing is left to repair, and return the attempt that got furthest."""
        attempts = []
        try:
            for attempt in self._attempts(proposals):
                attempts.append(attempt)
                if attempt.failure is None:
                    break
        except InputError as error:
            # The first recipe holds all that the user asked for. Later ones are our own guesses.
            if not attempts:
                raise
            progress.warn(error.cause)
        return max(attempts, key=lambda attempt: attempt.score)

    def attempt(self, plan: Plan) -> Attempt:
        """Execute a plan, and run its tests in a fresh sandbox without network."""
        executor = Executor(self._workspace, self._base, self._source)
        for step in plan.recipe.steps:
            try:
                executor.apply(step)
            except StepFailed as error:
                report = Report(log=error.log)
                failed = Verification("failed", error.cause, report.tests, installed=False)
                return Attempt(plan, executor.environment, failed, report, Failure(step, error.log))
        suite = plan.recipe.suite
        report = self._test(executor, suite) if suite else Report()
        verdict, cause = judge(report if suite else None, optional=bool(suite and suite.optional))
        if verdict == "built":
            plan = replace(plan, recipe=replace(plan.recipe, suite=None))
        found = Verification(verdict, cause, report.tests, report.seconds)
        failure = Failure(None, report.log, report) if cause else None
        return Attempt(plan, executor.environment, found, report, failure)

    def _test(self, executor: Executor, suite: Suite) -> Report:
        progress.step(f"Running the tests: {suite.command}")
        with executor.warming(self._ecosystem.compiled) as box:
            return run_suite(box, suite, settings=box.store.settings, on_output=progress.output)

    def _attempts(self, proposals: Sequence[Recipe]) -> Iterator[Attempt]:
        tried: list[object] = []
        shortfall = ""
        for recipe in proposals:
            plan = Plan(recipe)
            while (state := (plan.recipe.steps, plan.recipe.suite)) not in tried:
                tried.append(state)
                if shortfall:
                    change = (
                        f"the repair {plan.repairs[-1].rule}" if plan.repairs else "another recipe"
                    )
                    progress.step(f"Trying {change}, after: {shortfall}")
                attempt = self.attempt(plan)
                yield attempt
                shortfall = attempt.verification.cause
                repair = attempt.failure and self._ecosystem.repair(plan.recipe, attempt.failure)
                if not repair or len(plan.repairs) == _MAX_REPAIRS:
                    break
                applied = AppliedRepair(repair.rule, repair.evidence)
                plan = Plan(repair.recipe, (*plan.repairs, applied))

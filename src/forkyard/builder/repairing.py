"""Asks the rules what to change after an attempt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from forkyard.builder import wishes
from forkyard.builder.attempts import AppliedRepair, Attempt, Plan
from forkyard.builder.planning import Proposals
from forkyard.ecosystems.rules import Failure, Registries, Repair
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import Recipe
from forkyard.results.diagnosis import is_out_of_reach
from forkyard.results.outcomes import Outcome, TestResult
from forkyard.results.report import Report


@dataclass(frozen=True)
class Repairer:
    """The rules for one project."""

    proposals: Proposals
    registries: Registries

    def failure(self, attempt: Attempt) -> Failure:
        """An attempt as rules see it."""
        return Failure(
            attempt.plan.recipe,
            Tree(self.proposals.request.tree),
            self.registries,
            attempt.report.log,
            attempt.failed_step,
            attempt.report,
            attempt.environment.packages,
        )

    def repairs(self, failure: Failure) -> Iterator[Repair]:
        """Changes that the evidence calls for, likeliest first."""
        offers, written = self.proposals.languages.repairs(failure), self.proposals.written
        return (offer for offer in offers if wishes.are_kept(offer.recipe, written))

    def alternatives(self, attempt: Attempt) -> Iterator[Repair]:
        """Recipes planned anew, where other versions or packages could change the verdict."""
        if attempt.verification.cause and not is_out_of_reach(attempt.report):
            yield from self.proposals.alternatives(
                self.failure(attempt), attempt.verification.cause
            )

    def replay(self, plan: Plan, repairs: Iterable[AppliedRepair]) -> Plan:
        """Make repairs ahead of their failures, by showing each rule its evidence once more.

        The rule decides anew, so all its checks hold for this recipe too.
        """
        for known in repairs:
            offers = self.repairs(self._imagined(plan.recipe, known.evidence))
            if repair := next((offer for offer in offers if offer.rule == known.rule), None):
                plan = plan.repaired(repair.rule, repair.evidence, repair.recipe)
        return plan

    def _imagined(self, recipe: Recipe, evidence: str) -> Failure:
        outcomes: tuple[Outcome, ...] = ("failed", "skipped")
        said = (TestResult("", kind, line) for line in evidence.split("; ") for kind in outcomes)
        tree, report = Tree(self.proposals.request.tree), Report(tuple(said))
        return Failure(recipe, tree, self.registries, "", report=report)

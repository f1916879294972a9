"""What a repair rule is given, and what it returns.

A rule is a generator that takes a `Failure` and yields its evidence with a changed recipe, once
for each change that is worth a try. It describes a kind of failure, never a project. It runs
nothing: the builder tries each change, and keeps it only if the result improves.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Protocol, TypeVar

from msgspec.structs import replace

from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import TESTBED, Package, Reason, Recipe, Step
from forkyard.results.report import Report
from forkyard.results.tally import one_line
from forkyard.results.verdict import judge


class Registries(Protocol):
    """What packages hold, as their registries tell. One that can't be reached knows nothing."""

    def debian_files(self, name: str) -> Sequence[tuple[str, str]]:
        """The path and the package of each header, library, program or .pc file of this name."""

    def python_modules(self, distribution: str, as_of: datetime) -> frozenset[str]:
        """The modules and packages, as dotted names, in the release that was current then."""


@dataclass(frozen=True)
class Failure:
    """An attempt in which a step failed, or in which some test did not pass."""

    recipe: Recipe
    tree: Tree
    registries: Registries
    log: str
    step: Step | None = None
    """The step that failed, or None if everything installed."""
    report: Report = Report()  # noqa: RUF009 (it is immutable)
    packages: tuple[Package, ...] = ()
    """What is installed."""

    @property
    def has_installed(self) -> bool:
        """Whether the recipe's layers exist, so that a step at its end saves making them again."""
        return bool(self.packages) and not self.step

    @property
    def is_verified(self) -> bool:
        """Whether a repair could only win more tests, and not the verdict."""
        suite = self.recipe.suite
        return not (suite and judge(self.report, optional=suite.optional)[1])

    def folder(self, directory: str | None) -> Tree:
        """The part of the source that is at a step's directory."""
        return self.tree.folder(f".{(directory or '').removeprefix(TESTBED)}") or self.tree

    @cached_property
    def messages(self) -> list[str]:
        """A line for each way in which tests failed, or their runner did."""
        said = dict.fromkeys(result.message for result in self.report.failures)
        return [*said, *self.report.interruptions]

    @cached_property
    def text(self) -> str:
        """All that was said of what went wrong. Output that only passing tests made is not."""
        return "\n".join([*self.messages, "" if self.report.ok else self.log])

    @cached_property
    def skips(self) -> str:
        """Why tests were skipped, a line for each reason."""
        skipped = (result for result in self.report.results if result.outcome == "skipped")
        return "\n".join(dict.fromkeys(result.message for result in skipped))


@dataclass(frozen=True)
class Repair:
    """A changed recipe, with the rule that made it and the evidence that called for it."""

    rule: str
    evidence: str
    recipe: Recipe
    is_urgent: bool = False
    """For a recipe planned anew: whether the evidence is so plain that it goes before repairs."""


Changes = Iterator[tuple[str, Recipe]]
"""What a rule yields. Where it can, the evidence is the very text that the rule would act on."""

_Case = TypeVar("_Case", bound=Failure)


def apply(rules: Iterable[Callable[[_Case], Changes]], failure: _Case) -> Iterator[Repair]:
    """Each rule's repairs in turn, named after it. Rules are only asked as far as is needed."""
    for rule in rules:
        name = rule.__name__.replace("_", "-")
        for evidence, recipe in rule(failure):
            if (recipe.steps, recipe.suite) != (failure.recipe.steps, failure.recipe.suite):
                line = "; ".join(map(one_line, evidence.splitlines()))
                reasons = (*recipe.reasons, Reason("repair", name, line))
                yield Repair(name, line, replace(recipe, reasons=reasons))

"""A failure as Python's rules see it, and the changes that several of them make."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cached_property, wraps
from typing import Self

from forkyard.ecosystems.python import lines, reading, steps
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Minor
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import PythonPackages, PythonProject, Recipe, Step


class Case(Failure):
    """The project is read only when a rule asks."""

    @classmethod
    def of(cls, failure: Failure) -> Self:
        return cls(*(getattr(failure, field.name) for field in fields(failure)))

    @cached_property
    def declared(self) -> Declarations:
        return reading.read(reading.locate(self.tree))

    @cached_property
    def code(self) -> Code:
        """Of the whole source, wherever in it the project is."""
        return Code(self.tree)

    @cached_property
    def main(self) -> PythonPackages:
        """The step that installs the project."""
        return steps.main(self.recipe)

    @cached_property
    def python(self) -> Minor:
        major, minor = self.main.python.split(".")[:2]
        return int(major), int(minor)

    @cached_property
    def installed(self) -> dict[str, str]:
        """Versions, by normalised name."""
        return {each.name: each.version for each in self.packages if each.kind == "python"}

    @cached_property
    def complaint(self) -> str:
        """A failed installation's log, in one line, since uv wraps its sentences."""
        return " ".join(self.log.split())

    @property
    def uses_pytest(self) -> bool:
        suite = self.recipe.suite
        return suite is not None and (suite.runner == "pytest" or "pytest" in suite.command)

    def adding(self, requirements: Iterable[str], *projects: PythonProject) -> Recipe:
        """The recipe with more packages, in a step of their own so that the rest stays cached."""
        main, wanted = self.main, lines.merged(requirements)
        if not (wanted or projects):
            return self.recipe
        named = set(map(lines.name_of, wanted))
        stated = (*main.constraints, *main.requirements, *main.expected)
        # A line that is asked for with a version overrules what the project said of it.
        overruled = {lines.name_of(line) for line in wanted if lines.loosen(line) != line}
        kept = (
            lines.without_extras(line)
            for line in stated
            if lines.loosen(line) != line and lines.name_of(line) not in overruled
        )
        step = PythonPackages(
            main.python,
            main.as_of,
            requirements=wanted,
            constraints=lines.merged(kept),
            overrides=tuple(line for line in main.overrides if lines.name_of(line) not in named),
            projects=projects,
            later=main.later,
        )
        return edits.appending(self.recipe, step)


StepChanges = Iterator[tuple[str, list[Step]]]
"""Evidence, with the steps to run in place of the one that failed."""


def installing(rule: Callable[[Case, PythonPackages], StepChanges]) -> Callable[[Case], Changes]:
    """Makes a rule of a function that is asked only when installing packages has failed."""

    @wraps(rule)
    def changes(case: Case) -> Changes:
        if isinstance(case.step, PythonPackages):
            for evidence, instead in rule(case, case.step):
                yield evidence, edits.replacing(case.recipe, case.step, *instead)

    return changes


def testing(rule: Callable[[Case], Changes]) -> Callable[[Case], Changes]:
    """Makes a rule that is asked only when everything has installed."""

    @wraps(rule)
    def changes(case: Case) -> Changes:
        return iter(()) if case.step else rule(case)

    return changes


def with_pytest_options(recipe: Recipe, *options: str) -> Recipe:
    """The options go in a variable, so that they hold for a user's own pytest command too."""
    known, more = edits.variables(recipe).get("PYTEST_ADDOPTS", ""), shlex.join(options)
    if more in known:
        return recipe
    return edits.with_variables(recipe, {"PYTEST_ADDOPTS": f"{known} {more}".strip()})

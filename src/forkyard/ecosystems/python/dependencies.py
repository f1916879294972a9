"""Choosing what to install besides the project."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from forkyard.ecosystems.python import catalogue, jobs, lines, plugins
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Job, Minor, Needs
from forkyard.ecosystems.python.selection import Selection

_FOR_TESTS = re.compile(r"((unit|py|dev|ci|core)-?)?test(s|ing)?(-(core|base|deps|unit|dev|ci))?")
_FOR_DEVELOPMENT = re.compile(r"dev|devel|develop|development|ci|local")


class Breadth(Enum):
    USUAL = auto()
    """What the project lists for its tests."""
    FULL = auto()
    """That, and what it lists for development."""
    LEAN = auto()
    """Only what the tests are seen to use, unpinned."""


@dataclass(frozen=True)
class Chooser:
    declared: Declarations
    code: Code
    job: Job | None
    python: Minor
    breadth: Breadth
    uses_pytest: bool
    outdated_tools: bool
    """Whether the interpreter is newer than any test tool that the project could have pinned."""

    def select(self) -> Selection:
        selection = Selection(self.declared, self.python, self._adapt)
        self._add_runtime(selection)
        if self.breadth is not Breadth.LEAN:
            self._add_for_tests(selection)
            for lock in self.declared.locks:
                selection.pin(lock)
        for name, source in self._runner_and_plugins.items():
            self._add_if_missing(selection, name, source)
        self._add_imported(selection)
        return selection

    def _add_runtime(self, selection: Selection) -> None:
        is_package = self.declared.manifest is not None
        for needs in self.declared.dependencies:
            if is_package:
                selection.expect(needs)
            else:
                selection.add(needs, "the project's dependencies", whole=True)
        if is_package and self.breadth is Breadth.LEAN:
            return
        is_wanted = self.breadth is Breadth.FULL or not any(self.declared.dependencies)
        for needs in list(filter(None, self.declared.environments))[:1]:
            if is_wanted or "pytest" in map(lines.name_of, needs.requirements):
                selection.add(needs, "the listed requirements", whole=not is_package)

    def _add_for_tests(self, selection: Selection) -> None:
        is_full = self.breadth is Breadth.FULL
        if self.job:
            selection.add(self.job.needs, f"what the job {self.job.name} installs")
        # A job that installs its own runner knows which of several lists belong together.
        is_settled = self.job is not None and "pytest" in selection.names
        for_tests = list(_named(self.declared, _FOR_TESTS))
        for label, needs in for_tests:
            if needs.extras or is_full or not is_settled:
                selection.add(needs, label)
        if is_full or not (for_tests or is_settled):
            for label, needs in _named(self.declared, _FOR_DEVELOPMENT):
                selection.add(needs, label)

    def _add_imported(self, selection: Selection) -> None:
        """Add what is imported and not yet chosen, where the package's name is beyond doubt."""
        declared, required = self.declared, self.code.test_imports.required
        has_metadata = declared.manifest or any(declared.dependencies + declared.environments)
        if not has_metadata or self.breadth is Breadth.FULL:
            required = self.code.imports.required | required
        optional = {} if self.breadth is Breadth.LEAN else self.code.test_imports.optional
        for module, source in (optional | required).items():
            candidates = catalogue.likely_packages(module)
            name = min(candidates & self._listed.keys(), default=None)
            if module in required:
                name = name or catalogue.known_package(module)
            elif name and (catalogue.is_heavy(name) or catalogue.is_tool(name)):
                continue
            if name and not candidates & selection.names:
                self._add_if_missing(selection, name, source)

    def _add_if_missing(self, selection: Selection, name: str, source: str) -> None:
        if name not in selection.names:
            listed = self._listed.get(name, [catalogue.requirement(name)])
            is_loose = self.breadth is Breadth.LEAN and name in self._listed
            wanted = list(map(lines.loosen, listed)) if is_loose else listed
            selection.add(Needs(source, wanted), name, whole=True)

    def _adapt(self, line: str, whole: bool) -> str | None:
        name = lines.name_of(line)
        if not whole and catalogue.is_tool(name) and not self._is_used(name):
            return None
        if not whole and catalogue.is_heavy(name) and not self._is_worth_gigabytes(name):
            return None
        return lines.loosen(line) if self.outdated_tools and catalogue.is_test_tool(name) else line

    def _is_worth_gigabytes(self, name: str) -> bool:
        """Should the tests need it after all, a repair installs it."""
        modules = self.code.test_imports.required
        is_imported = any(name in catalogue.likely_packages(module) for module in modules)
        return is_imported or self.breadth is Breadth.FULL

    def _is_used(self, tool: str) -> bool:
        imports = self.code.test_imports
        modules = [*imports.required, *imports.optional]
        if tool in self._runner_and_plugins:
            return True
        if any(tool in catalogue.likely_packages(module) for module in modules):
            return True
        as_a_program = rf"""["']{re.escape(tool)}\b"""
        return self.breadth is Breadth.FULL and self.code.tests_mention(as_a_program) is not None

    @cached_property
    def _runner_and_plugins(self) -> dict[str, str]:
        if not self.uses_pytest:
            return {}
        return {"pytest": "default", **dict(plugins.needed(self.declared, self.code, self.job))}

    @cached_property
    def _listed(self) -> dict[str, list[str]]:
        """For each package that an ordinary list names, its lines in the first such list."""
        named = [*self.declared.extras.items(), *self.declared.groups]
        ordinary = [needs for name, needs in named if _is_ordinary(name)]
        listed: dict[str, list[str]] = {}
        for needs in ordinary + self.declared.environments:
            own: dict[str, list[str]] = {}
            for line in needs.requirements:
                own.setdefault(lines.name_of(line), []).append(line)
            listed = own | listed
        return listed


def is_for_tests(list_name: str) -> bool:
    return bool(_FOR_TESTS.fullmatch(list_name) or _FOR_DEVELOPMENT.fullmatch(list_name))


def _is_ordinary(list_name: str) -> bool:
    """Whether a list is not one of minimum versions, documentation tools or the like."""
    return bool(_FOR_DEVELOPMENT.fullmatch(list_name)) or not jobs.is_unusual(list_name)


def _named(declared: Declarations, pattern: re.Pattern[str]) -> Iterator[tuple[str, Needs]]:
    for name, extra in declared.extras.items():
        if pattern.fullmatch(name):
            yield f"the extra {name}", Needs(extra.source, extras=[name])
    for name, group in declared.groups:
        if group and pattern.fullmatch(name):
            yield f"the {name} requirements", group

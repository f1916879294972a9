"""Rules that install the Debian packages with the headers, libraries and programs that lack."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.ecosystems.system import lore, missing_files, providers
from forkyard.ecosystems.system.missing_files import (
    HEADERS,
    LIBRARIES,
    PROGRAMS,
    Complaint,
    Wording,
)
from forkyard.recipes import edits
from forkyard.recipes.recipe import Apt, PythonPackages

# In a traceback of any style, the line that raised comes just before the error.
_RAISED = r"(?m)^[> ] +(\S.*)\n(?:[E ]? +[~^]+\n)?(?:E +)?\w+Error: \[Errno 2\] [^:]+: '{}'"


def missing_header(failure: Failure) -> Changes:
    """A compiler, pkg-config, meson or CMake can't find a library's development files."""
    yield from _changes(failure, HEADERS, LIBRARIES + PROGRAMS)


def missing_library(failure: Failure) -> Changes:
    """The linker, the loader or a wrapper can't find a library."""
    yield from _changes(failure, LIBRARIES, PROGRAMS)


def missing_program(failure: Failure) -> Changes:
    """A program is not on the path."""
    yield from _changes(failure, PROGRAMS, ())


def python_for_scripts(failure: Failure) -> Changes:
    """A project in another language has scripts in Python."""
    has_its_own = any(isinstance(step, PythonPackages) for step in failure.recipe.steps)
    wanted = missing_files.find(PROGRAMS, failure.text)
    found = next((each for each in wanted if each.name in ("python", "python3")), None)
    if found and found.kind != "mentioned" and not has_its_own:
        packages = ("python3", "python-is-python3")
        yield found.evidence, edits.with_apt(failure.recipe, packages, late=failure.has_installed)


RULES = (missing_header, missing_library, missing_program, python_for_scripts)


class _Need(NamedTuple):
    evidence: str
    choices: list[str]
    is_optional: bool
    """Whether only tests that skip themselves have it."""


def _changes(failure: Failure, own: tuple[Wording, ...], later: tuple[Wording, ...]) -> Changes:
    """Each attempt costs a whole build, so what later rules would install comes along."""
    finder = _Finder(failure)
    if not (needs := list(finder.needs(own))):
        return
    needs += finder.needs(later)
    plans = [[(need.evidence, need.choices[0]) for need in needs]]
    # Tests that no longer skip may fail, and must not take the rest down with them.
    required = [need for need in needs if not need.is_optional]
    plans.append([(need.evidence, need.choices[0]) for need in required])
    plans.append([(need.evidence, need.choices[:2][-1]) for need in required])
    for plan in filter(None, dict.fromkeys(map(tuple, plans))):
        packages = (package for _, choice in plan for package in choice.split())
        recipe = edits.with_apt(failure.recipe, packages, late=failure.has_installed)
        yield "\n".join(evidence for evidence, _ in plan), recipe


class _Finder:
    """Finds what Debian can supply, each thing once."""

    def __init__(self, failure: Failure) -> None:
        self._failure = failure
        self._seen: set[tuple[str, str]] = set()
        steps = (step for step in failure.recipe.steps if isinstance(step, Apt))
        self._present = {package.name for package in failure.packages if package.kind == "debian"}
        self._present.update(name for step in steps for name in step.packages)

    def needs(self, wordings: tuple[Wording, ...]) -> Iterator[_Need]:
        for complaint in missing_files.find(wordings, self._failure.text):
            yield from self._need(complaint, is_optional=False)
        for complaint in missing_files.find(wordings, self._failure.skips):
            yield from self._need(complaint, is_optional=True)

    def _need(self, complaint: Complaint, *, is_optional: bool) -> Iterator[_Need]:
        if complaint[:2] in self._seen or _is_prose(complaint):
            return
        self._seen.add(complaint[:2])
        choices = providers.candidates(self._failure.registries, complaint)
        if not choices or any(self._present.issuperset(choice.split()) for choice in choices):
            return
        if self._is_projects(complaint) or (is_optional and lore.BULKY_PACKAGES.match(choices[0])):
            return
        self._present.update(choices[0].split())
        yield _Need(complaint.evidence, choices, is_optional)

    def _is_projects(self, complaint: Complaint) -> bool:
        """Whether it is one of the project's own files, or data that a test tried to open."""
        kind, name, _ = complaint
        if kind == "spawned":
            lines = re.findall(_RAISED.format(re.escape(name)), self._failure.text)
            if lines:
                return not re.search(r"child_exception|exec|spawn", " ".join(lines))
        is_file = kind in ("header", "shared", "program", "spawned", "mentioned")
        return is_file and any(f"/{path}".endswith(f"/{name}") for path in self._paths)

    @cached_property
    def _paths(self) -> list[str]:
        return [file.path for file in self._failure.tree.walk(lambda name, _: name == ".git")]


def _is_prose(complaint: Complaint) -> bool:
    """Whether a name is likelier a word of the sentence. Shells and Python mark theirs off."""
    is_marked = re.search(rf"{re.escape(complaint.name)}['\"`:]", complaint.evidence)
    return not is_marked and complaint.name.lower() in lore.ORDINARY_WORDS

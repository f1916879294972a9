"""What languages with a package manager of their own have in common."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from forkyard.ecosystems import rules
from forkyard.ecosystems.census import Census
from forkyard.ecosystems.protocol import Claim, Request
from forkyard.ecosystems.rules import Changes, Failure, Repair
from forkyard.ecosystems.system.foundation import FOUNDATION
from forkyard.ecosystems.tree import Tree
from forkyard.recipes import edits
from forkyard.recipes.recipe import (
    TESTBED,
    Apt,
    Install,
    Reason,
    Recipe,
    Run,
    Step,
    Suite,
    Toolchain,
)
from forkyard.results.events import Injection, Plan
from forkyard.results.report import Report

_MOST_PROJECTS = 12


@dataclass(frozen=True)
class Project:
    """One folder with a manifest."""

    request: Request
    tree: Tree

    @property
    def directory(self) -> str:
        """Where it is in a sandbox."""
        return posixpath.normpath(f"{TESTBED}/{self.tree.path}")

    @property
    def date(self) -> datetime:
        """The day whose tools it gets. A later --as-of changes only its packages."""
        return min(self.request.date, self.as_of)

    @property
    def as_of(self) -> datetime:
        """The day whose packages it gets."""
        return self.request.as_of or self.request.date

    def installing(self, title: str, command: str, kind: str = "", listing: str = "") -> Install:
        """A step that runs a package manager in its folder."""
        return Install(title, command, kind, listing, self.directory, self.as_of)

    def compiling(self, title: str, command: str) -> Run:
        """A step that runs a compiler in its folder."""
        return Run(title, command, directory=self.directory, keeps_times=True)

    def suite(self, command: str, *, optional: bool = False, prepare: str = "") -> Suite:
        """A command that runs tests in its folder."""
        return Suite("command", command, self.directory, optional, prepare)

    def matching(self, pattern: str) -> list[str]:
        """Its own files in whose relative paths a regular expression is found."""
        return self.request.census.matching(pattern, self.tree.path)

    def text(self, *paths: str) -> str:
        """What is in the files that match shell patterns, as evidence."""
        return "\n".join(file.text_or_nothing() for file in self.tree.files(*paths))


@dataclass
class Draft:
    """The parts of a recipe for one project."""

    tools: list[Step] = field(default_factory=list)
    """Steps that need no source, so that projects share them."""
    dependencies: list[Step] = field(default_factory=list)
    compilation: list[Step] = field(default_factory=list)
    suites: list[Suite] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    name: str | None = None

    def test(self, suite: Suite, source: str) -> None:
        """Add a part to the suite, with the file that justifies it."""
        self.suites.append(suite)
        self.reasons.append(Reason("tests", suite.title, source))


class Language(ABC):
    """An `Ecosystem` that needs only these attributes, a draft, and its reporters."""

    names: tuple[str, ...]
    programs: tuple[str, ...]
    artifacts: tuple[str, ...]
    manifests: tuple[str, ...]
    """Shell patterns for the files that make a folder a project."""
    sources: str
    """A regular expression for the paths of its source files."""
    tests: str
    """The same for its tests."""
    needs_manifest = True
    """If not, tests alone make a project."""
    rules: tuple[Callable[[Failure], Changes], ...]

    runners: tuple[str, ...] = ()
    compiled = ""
    is_misled_by_git = False

    @abstractmethod
    def draft(self, project: Project) -> Draft:
        """Raises InputError for a malformed manifest."""

    @abstractmethod
    def reporters(self, folder: str, plan: Plan) -> Injection: ...

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        """Languages whose code a project builds itself."""
        return ()

    def has_tests(self, census: Census, folder: Tree) -> bool:
        return bool(census.matching(self.tests, folder.path))

    def claim(self, census: Census) -> Claim | None:
        declared = census.projects(*self.manifests)[:_MOST_PROJECTS]
        sizes = {
            f.path: len(census.matching(self.sources, f.path)) for f in declared or [census.root]
        }
        has_tests = any(self.has_tests(census, folder) for folder in declared or [census.root])
        if not (declared or (has_tests and not self.needs_manifest)):
            return None
        embedded = tuple(name for folder in declared for name in self.embeds(folder))
        folders = tuple(sorted(sizes, key=lambda path: -sizes[path]))
        return Claim(folders, sum(sizes.values()), bool(declared), has_tests, embedded)

    def propose(self, request: Request) -> list[Recipe]:
        drafts = self._drafts(request)
        return [self._recipe(request, drafts)] if drafts else []

    def support(self, request: Request) -> Recipe | None:
        drafts = self._drafts(request)
        for draft in drafts:
            draft.compilation, draft.suites = [], []
            draft.reasons = [reason for reason in draft.reasons if reason.subject != "tests"]
        return self._recipe(request, drafts) if drafts else None

    def is_in(self, recipe: Recipe) -> bool:
        return any(r.subject == "language" and r.choice == self.names[0] for r in recipe.reasons)

    def repairs(self, failure: Failure) -> Iterator[Repair]:
        return rules.apply(self.rules, failure)

    def alternatives(self, request: Request, failure: Failure) -> Iterator[Repair]:
        return iter(())

    def hoist(self, recipe: Recipe) -> Recipe:
        return recipe

    def left_out(self, request: Request, suite: Suite, report: Report) -> Iterator[str]:
        return iter(())

    def _drafts(self, request: Request) -> list[Draft]:
        claim, root = self.claim(request.census), request.census.root
        drafts = []
        for path in claim.folders if claim else ():
            folder = root.folder(path) or root
            drafts.append(draft := self.draft(Project(request, folder)))
            source = next((file.path for file in folder.files(*self.manifests)), "its tests")
            draft.reasons.insert(0, Reason("language", self.names[0], source))
        return drafts

    def _recipe(self, request: Request, drafts: list[Draft]) -> Recipe:
        steps = (
            FOUNDATION,
            *_shared(step for draft in drafts for step in draft.tools),
            *([Apt(request.apt)] if request.apt else []),
            request.checkout,
            *(step for draft in drafts for step in (*draft.dependencies, *draft.compilation)),
        )
        reasons = [reason for draft in drafts for reason in draft.reasons]
        suite = Suite.of(suite for draft in drafts for suite in draft.suites)
        if request.suite:
            suite, reasons = request.suite, [each for each in reasons if each.subject != "tests"]
            reasons.append(Reason("tests", suite.command, "--test-command"))
        name = drafts[0].name if len(drafts) == 1 else None
        return Recipe(edits.distinct(steps), suite, tuple(dict.fromkeys(reasons)), name)


def _shared(tools: Iterable[Step]) -> list[Step]:
    """One toolchain for each prefix, with every project's packages in the first one's versions."""
    steps: dict[object, Step] = {}
    for number, step in enumerate(tools):
        if not isinstance(step, Toolchain):
            steps[number] = step
        elif isinstance(first := steps.setdefault(step.prefix, step), Toolchain):
            packages = tuple(dict.fromkeys(first.packages + step.packages))
            steps[step.prefix] = replace(
                first, packages=packages, near=first.near | step.near | first.near
            )
    return list(steps.values())

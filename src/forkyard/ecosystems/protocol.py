"""What the builder asks of a language."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Protocol

from forkyard.ecosystems.census import Census
from forkyard.ecosystems.rules import Failure, Repair
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import Checkout, Recipe, Suite
from forkyard.results.events import Injection, Plan
from forkyard.results.report import Report


@dataclass(frozen=True)
class Request:
    """A project to plan for, with the user's overrides."""

    tree: Path
    """The source, read-only. It is a stranger's: its symbolic links may point anywhere."""
    checkout: Checkout
    """The step that puts the source in place. Every recipe includes it."""
    date: datetime
    """When the source was current."""
    as_of: datetime | None = None
    python: str | None = None
    apt: tuple[str, ...] = ()
    suite: Suite | None = None
    last_change: Callable[[str], datetime | None] = lambda path: None
    """When a file of the tree was last changed, if its history tells."""
    languages: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    """Python's requirements, which win over the project's."""
    is_described: bool = False
    """Whether the user wrote a recipe, so that there is something to build in any case."""
    may_guess: bool = True
    """If not, the project's manifests are not read."""

    @cached_property
    def census(self) -> Census:
        return Census(Tree(self.tree))

    @property
    def is_overruled(self) -> bool:
        """Whether the user chose versions or languages, so that other builds are no guide."""
        return bool(self.as_of or self.python or self.languages or self.is_described)


@dataclass(frozen=True)
class Claim:
    """How much of a tree is in one language."""

    folders: tuple[str, ...]
    """Those of its projects, relative to the root."""
    size: int
    """How many source files they have."""
    is_declared: bool
    """Whether a manifest says so."""
    has_tests: bool
    embeds: tuple[str, ...] = ()
    """Languages whose code it builds itself, as extensions."""

    @property
    def is_at_root(self) -> bool:
        return self.is_declared and "." in self.folders


class Ecosystem(Protocol):
    """A language. It reads files and returns data; it runs nothing."""

    @property
    def names(self) -> tuple[str, ...]:
        """What users may call it, in lower case. The first is what we do."""

    @property
    def programs(self) -> tuple[str, ...]:
        """The commands that its toolchain brings."""

    @property
    def runners(self) -> tuple[str, ...]:
        """The values of `Suite.runner` for which no other language's reporters are needed."""

    @property
    def artifacts(self) -> tuple[str, ...]:
        """gitignore patterns for what its builds and tests leave in the source tree."""

    @property
    def compiled(self) -> str:
        """A glob pattern for what its tools compile on first use, to keep from verification."""

    @property
    def is_misled_by_git(self) -> bool:
        """Whether its builds would prefer an untagged history to a release's own version."""

    def claim(self, census: Census) -> Claim | None:
        """None if the tree holds no project in this language. Malformed files raise nothing."""

    def propose(self, request: Request) -> list[Recipe]:
        """Recipes, best first; none if the tree holds no project in this language after all.

        Raises InputError for a malformed manifest, naming the file.
        """

    def support(self, request: Request) -> Recipe | None:
        """Its toolchain and the project's dependencies, for another language's tests to use."""

    def is_in(self, recipe: Recipe) -> bool:
        """Whether the recipe has its steps, so that its rules apply."""

    def repairs(self, failure: Failure) -> Iterator[Repair]:
        """The changes that the evidence calls for, likeliest first."""

    def alternatives(self, request: Request, failure: Failure) -> Iterator[Repair]:
        """Recipes planned anew, as for another date, where no repair was enough."""

    def hoist(self, recipe: Recipe) -> Recipe:
        """The recipe with its dependencies installed before its source, for commits to share."""

    def left_out(self, request: Request, suite: Suite, report: Report) -> Iterator[str]:
        """A line for each part of the source's tests that a run of the suite did not reach."""

    def reporters(self, folder: str, plan: Plan) -> Injection:
        """What makes its test runners follow the plan, and report to `folder`."""

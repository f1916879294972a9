"""What the builder asks of a language."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from forkyard.recipes.recipe import Checkout, Recipe, Step, Suite
from forkyard.results.events import Injection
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


@dataclass(frozen=True)
class Failure:
    """Evidence from an attempt that did not verify."""

    step: Step | None
    """The step that failed, or None if everything installed and the tests fell short."""
    log: str
    report: Report | None = None
    """What the tests showed, if they ran."""


@dataclass(frozen=True)
class Repair:
    """A changed recipe, with the rule that made it and the evidence that called for it."""

    rule: str
    evidence: str
    recipe: Recipe


class Ecosystem(Protocol):
    """A language. It reads files and returns data; it runs nothing."""

    artifacts: tuple[str, ...]
    """gitignore patterns for what its builds and tests leave in the source tree."""

    compiled: str
    """A glob pattern for what its tools compile on first use. Verification's copies are kept."""

    def propose(self, request: Request) -> list[Recipe]:
        """Recipes, best first; none if the tree holds no project in this language.

        Raises InputError for a malformed manifest, naming the file.
        """

    def repair(self, recipe: Recipe, failure: Failure) -> Repair | None:
        """A change that the evidence calls for, if a rule knows of one."""

    def reporters(self, folder: str) -> Injection:
        """What makes its test runners write their events to `folder`."""

"""What the builder asks of a language."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from forkyard.ecosystems.rules import Failure, Repair
from forkyard.recipes.recipe import Checkout, Recipe, Suite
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
    last_change: Callable[[str], datetime | None] = lambda path: None
    """When a file of the tree was last changed, if its history tells."""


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

    def repairs(self, failure: Failure) -> Iterator[Repair]:
        """The changes that the evidence calls for, likeliest first."""

    def alternatives(self, request: Request, failure: Failure) -> Iterator[Repair]:
        """Recipes planned anew, as for another date, where no repair was enough."""

    def hoist(self, recipe: Recipe) -> Recipe:
        """The recipe with its dependencies installed before its source, for commits to share."""

    def left_out(self, request: Request, suite: Suite, report: Report) -> Iterator[str]:
        """A line for each part of the source's tests that a run of the suite did not reach."""

    def reporters(self, folder: str) -> Injection:
        """What makes its test runners write their events to `folder`."""

"""Asks the ecosystems for recipes, and adds what every language's recipe needs."""

import dataclasses
import shlex
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from forkyard.ecosystems.known import ECOSYSTEMS
from forkyard.ecosystems.protocol import Ecosystem, Request
from forkyard.ecosystems.rules import Failure, Repair
from forkyard.errors import InputError
from forkyard.recipes.recipe import Reason, Recipe, Run
from forkyard.sources.source import Source

_IGNORE = "mkdir -p .git/info\nprintf '%s\\n' {artifacts} >>.git/info/exclude"

# The fixed date gives equal trees equal commits. Files change inode and ctime from one sandbox to
# the next, so git is told to look at size and mtime alone.
_FIRST_COMMIT = """\
git init --quiet --template= --initial-branch=main
git config core.checkStat minimal
git config core.trustctime false
{ignore}
git -c core.looseCompression=1 add --all
GIT_AUTHOR_DATE='@{date} +0000' GIT_COMMITTER_DATE='@{date} +0000' \
git -c user.name=forkyard -c user.email=forkyard@localhost commit --quiet --allow-empty -m Source\
"""


class Proposals(NamedTuple):
    """Recipes for one project, best first, and the ecosystem that can repair them."""

    source: Source
    request: Request
    ecosystem: Ecosystem
    recipes: list[Recipe]

    def dated(self, date: datetime) -> Recipe:
        """The best recipe, had the source been of that date."""
        request = dataclasses.replace(self.request, date=date)
        return self._complete(self.ecosystem.propose(request)[0])

    def alternatives(self, failure: Failure, cause: str) -> Iterator[Repair]:
        """Recipes planned anew: those that the evidence speaks for, then the other proposals."""
        for repair in self.ecosystem.alternatives(self.request, failure):
            yield dataclasses.replace(repair, recipe=self._complete(repair.recipe))
        for recipe in self.recipes[1:]:
            new = (each for each in recipe.reasons if each not in self.recipes[0].reasons)
            choice = next((f"{each.subject}: {each.choice}" for each in new), "other lists")
            yield Repair("another-recipe", f"{cause} (instead, {choice})", recipe)

    def _complete(self, recipe: Recipe) -> Recipe:
        source, as_of = self.source, self.request.as_of
        date, origin = (as_of, "--as-of") if as_of else (source.date, source.date_source)
        reasons = (Reason("date", f"{date:%Y-%m-%d}", origin), *recipe.reasons)
        return replace(recipe, steps=(*recipe.steps, self._git_step()), reasons=reasons)

    def _git_step(self) -> Run:
        """Leave /testbed a repository in which only the user's changes show."""
        ignore = _IGNORE.format(artifacts=shlex.join(self.ecosystem.artifacts))
        if (self.request.tree / ".git").is_dir():
            return Run("Hiding build products from git", ignore)
        # This follows the installation, or a build that takes its version from git would prefer
        # this untagged history to the release's own metadata.
        script = _FIRST_COMMIT.format(ignore=ignore, date=int(self.source.date.timestamp()))
        return Run("Committing the source to git", script)


def propose(source: Source, request: Request) -> Proposals:
    """The first ecosystem's proposals. Raises InputError if none finds a project."""
    for ecosystem in ECOSYSTEMS:
        if recipes := ecosystem.propose(request):
            bare = Proposals(source, request, ecosystem, recipes)
            return bare._replace(recipes=list(map(bare._complete, recipes)))
    raise InputError(
        f"{source.reference} holds no Python project.",
        "Give the folder with its pyproject.toml, setup.py, requirements file or modules.",
    )

"""Asks the ecosystems for recipes, and adds what every language's recipe needs."""

import shlex
from typing import NamedTuple

from msgspec.structs import replace

from forkyard.ecosystems.known import ECOSYSTEMS
from forkyard.ecosystems.protocol import Ecosystem, Request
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

    ecosystem: Ecosystem
    recipes: list[Recipe]


def propose(source: Source, request: Request) -> Proposals:
    """The first ecosystem's proposals. Raises InputError if none finds a project."""
    for ecosystem in ECOSYSTEMS:
        if recipes := ecosystem.propose(request):
            return Proposals(ecosystem, [_complete(r, ecosystem, source, request) for r in recipes])
    raise InputError(
        f"{source.reference} holds no Python project.",
        "Give the folder with its pyproject.toml, setup.py, requirements file or modules.",
    )


def _complete(recipe: Recipe, ecosystem: Ecosystem, source: Source, request: Request) -> Recipe:
    date, origin = (
        (request.as_of, "--as-of") if request.as_of else (source.date, source.date_source)
    )
    reasons = [r for r in recipe.reasons if (r.subject, r.source) != ("date", "--as-of")]
    recipe = replace(recipe, reasons=(Reason("date", f"{date:%Y-%m-%d}", origin), *reasons))
    return replace(recipe, steps=(*recipe.steps, _git_step(ecosystem, source, request)))


def _git_step(ecosystem: Ecosystem, source: Source, request: Request) -> Run:
    """Leave /testbed a repository in which only the user's changes show."""
    ignore = _IGNORE.format(artifacts=shlex.join(ecosystem.artifacts))
    if (request.tree / ".git").is_dir():
        return Run("Hiding build products from git", ignore)
    # This comes last, or a build that takes its version from git would prefer this untagged
    # history to the release's own metadata.
    script = _FIRST_COMMIT.format(ignore=ignore, date=int(source.date.timestamp()))
    return Run("Committing the source to git", script)

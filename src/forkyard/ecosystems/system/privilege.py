"""The rule for tests that refuse to run as root."""

import re

from msgspec.structs import replace

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import CACHES, TESTBED, Run

_USER = "tester"
_REFUSAL = re.compile(
    r"(?i:can ?not be run as root|(must|should) not be (run|started) as root"
    r"|can ?not run \w+ as root)|\"root\" execution of the PostgreSQL server is not permitted"
    r"|Process \[\S*/initdb,.*\] failed"
)
_MAKING = Run(
    "Making a user for the tests",
    f"""\
useradd --create-home {_USER}
git config --system safe.directory '*'
mkdir -p {CACHES}
chown -R {_USER} {TESTBED} {CACHES}""",
    keeps_times=True,
)


def ordinary_user(failure: Failure) -> Changes:
    """The tests start a server, such as an embedded PostgreSQL, that won't run as root."""
    suite = failure.recipe.suite
    if suite and not failure.step and (found := _REFUSAL.search(failure.text)):
        yield (
            found[0],
            replace(edits.appending(failure.recipe, _MAKING), suite=replace(suite, user=_USER)),
        )

"""`check`, `diff` and `rebase`."""

from argparse import Namespace
from collections import Counter

import msgspec

from forkyard.api import comparing
from forkyard.api.portability import opened
from forkyard.builder import reproducing
from forkyard.cli.builds import say_built
from forkyard.cli.display import say, say_json, say_table
from forkyard.errors import HostError, InputError
from forkyard.images import environments
from forkyard.images.failure import StepFailed
from forkyard.sandbox.writable import Change

_MOST_FILES = 200
_SIGNS = {"added": "+", "deleted": "-", "modified": "~"}


def check(arguments: Namespace) -> int:
    """Reproduce the declared outputs. The status is 0 if each has its recorded hash."""
    with opened(arguments.environment) as (workspace, entry):
        recipe = entry.environment.recipe
        if not (recipe and recipe.reproduction):
            raise InputError(
                f"{entry.name} declares no outputs.",
                "Give its recipe a [reproduce] table, with commands and outputs.",
            )
        checked = reproducing.check(workspace.store, entry.environment, recipe.reproduction)
    if arguments.json:
        say_json(checked)
    else:
        say_table([(each.status, each.path, each.found or "") for each in checked.outputs])
        say(checked.cause or ("Reproduced." if checked.ok else "Not reproduced."))
    return 0 if checked.ok else 1


def diff(arguments: Namespace) -> int:
    """Compare two environments. The status is 0 if they are alike."""
    with opened(arguments.old) as (workspace, old), opened(arguments.new) as (_, new):
        found = comparing.compare(workspace, old.environment, new.environment)
    changed = [*found.packages, *found.settings]
    if arguments.json:
        say_json(found)
    elif changed or found.files:
        say_table([(c.kind, c.name, f"{c.old or '-'} -> {c.new or '-'}") for c in changed])
        _say_files(found.files)
    else:
        say("No differences.")
    return 1 if changed or found.files else 0


def rebase(arguments: Namespace) -> int:
    """Update the base, or build an environment again on it. The status is 1 if the old is kept."""
    from forkyard.portable import rebuilding

    if arguments.environment == environments.BASE:
        return _update_base(arguments)
    with (
        opened(arguments.environment) as (workspace, entry),
        opened(environments.BASE) as (_, onto),
    ):
        try:
            built, setback = rebuilding.rebase(workspace, entry, onto.environment)
        except StepFailed as failure:
            raise HostError(failure.cause, "Build it again from its source.") from failure
    if arguments.json:
        say_json(
            msgspec.structs.asdict(built) | {"rebased": not setback, "setback": setback or None}
        )
    elif setback:
        say(f"{entry.name} stays as it was. {setback}")
    else:
        say_built(built)
    return 1 if setback else 0


def _update_base(arguments: Namespace) -> int:
    with opened(environments.BASE) as (workspace, old):
        new = environments.update_base(workspace, old.environment)
        changed = comparing.compare(workspace, old.environment, new).packages
    if arguments.json:
        say_json({"name": environments.BASE, "rebased": bool(changed), "packages": changed})
    else:
        say_table([(each.name, f"{each.old or '-'} -> {each.new or '-'}") for each in changed])
        say("The base is updated." if changed else "The base is up to date.")
    return 0


def _say_files(files: list[Change]) -> None:
    """A folder that came or went stands for all that is in it."""
    whole = {each.path for each in files if each.kind != "modified"}
    topmost = [each for each in files if each.path.rpartition("/")[0] not in whole]
    for change in topmost[:_MOST_FILES]:
        say(f"{_SIGNS[change.kind]} {change.path}")
    counts = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in files).items())
    say(f"Paths: {counts or 'none differ'}.{' --json lists all.' * (len(files) > _MOST_FILES)}")

"""A record's own image, as the environment of its task."""

import re

from msgspec.structs import replace

from forkyard import progress
from forkyard.docker import origins
from forkyard.recipes.recipe import TESTBED, Recipe, Suite
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace
from forkyard.tasks.task import Prebuilt, RepositoryTask

_ACTIVATION = re.compile(r"(?m)^(?:source|\.|conda activate|export) .*")
_TESTS = re.compile(r"(?s)Start Test Output'?\n(.*)\n[^\n]*End Test Output")
_USUAL_ACTIVATION = "PS1=x; [ ! -r ~/.bashrc ] || . ~/.bashrc"

# An image's clone often has the project's later history, and the fix with it.
_FORGET_THE_FUTURE = """
git update-ref --no-deref HEAD "$(git rev-parse HEAD)" &&
git for-each-ref --no-merged=HEAD --format='delete %(refname)' |
    git update-ref --no-deref --stdin &&
rm -f .git/FETCH_HEAD .git/ORIG_HEAD &&
git reflog expire --expire=now --all &&
git gc --quiet --prune=now
"""


def environment(workspace: Workspace, task: RepositoryTask, prebuilt: Prebuilt) -> Environment:
    """With its tools on the path, and with no commit that is later than its own."""
    store, image = workspace.store, origins.find(workspace, prebuilt.image)
    progress.step(f"Removing later history from {prebuilt.image}")
    with Sandbox(store, replace(image, directory=TESTBED), Options(services=False)) as box:
        patience = store.settings.step_timeout
        activation = "\n".join(_ACTIVATION.findall(prebuilt.script)) or _USUAL_ACTIVATION
        box.run(f"{activation}\ncd {TESTBED}", timeout=patience)
        if (result := box.run(_FORGET_THE_FUTURE, timeout=patience)).exit_code:
            said = result.stderr.strip().rpartition("\n")[2]
            raise task.refusal(f"Its image has no usable repository at {TESTBED}: {said}")
        scrubbed = box.snapshot(workspace)
    if command := _TESTS.search(prebuilt.script):
        return replace(scrubbed, recipe=Recipe((), Suite("command", command[1])))
    return scrubbed

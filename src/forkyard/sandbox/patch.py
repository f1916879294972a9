"""A sandbox's changes under /testbed, as a git patch.

git runs in a fresh sandbox of the environment, and sees the changed files as a second work tree.
So nothing that was done to .git, to git's settings or to git itself has any say.
"""

from msgspec.structs import replace

from forkyard.errors import ForkyardError, InputError
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import TESTBED
from forkyard.sandbox.inputs import Bind
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.sandbox.writable import Writable
from forkyard.store.environment import Environment

_CHANGED = f"{SCRATCH}/changed"
_PATCH = "/.patch"
_NO_GIT = 127
# `add` goes on past what it can't take, such as a file named .git, and then says 1.
_SCRIPT = f"""
set -e
mkdir -p {TESTBED}; cd {TESTBED}
[ -e .git ] || git init --quiet
export GIT_DIR=$PWD/.git
git config core.safecrlf false
git config core.fileMode true
add() {{ git add --all --ignore-errors || [ $? = 1 ]; }}
add
before=$(git write-tree)
[ ! -L {_CHANGED}{TESTBED} ] && cd {_CHANGED}{TESTBED} || cd "$(mktemp -d)"
export GIT_WORK_TREE=$PWD
# git would take a new repository for a submodule, unless the index has an entry in its folder.
find . -mindepth 2 -name .git -prune -printf '%h\\0' | while IFS= read -rd '' folder; do
    [ -e "{TESTBED}/$folder/.git" ] ||
        git update-index --add --replace --cacheinfo 100644 "$before" "${{folder#./}}/.absent"
done
add
git update-index --force-remove -- "$@"
git diff-tree --patch --binary "$before" "$(git write-tree)" >{_PATCH}
"""


def of(box: Sandbox, start: Environment) -> bytes:
    """What `git apply` needs to turn an environment's /testbed into the sandbox's."""
    copy = Writable(box.store, box.environment.layers)
    try:
        with box.paused() as changes:
            changes.copy_to(copy)
        changed = Bind(":".join(reversed(copy.as_lower())), _CHANGED, "layers")
        pristine = replace(start, directory="/", services=())
        with Sandbox(box.store, pristine, Options(mounts=[changed])) as fresh:
            inside = [path for path in copy.mount_points if path.startswith(f"{TESTBED}/")]
            return _run_git(fresh, [path.removeprefix(f"{TESTBED}/") for path in inside])
    finally:
        copy.close()


def _run_git(box: Sandbox, mount_points: list[str]) -> bytes:
    argv = ["/bin/bash", "-c", _SCRIPT, "patch", *mount_points]
    result = box.run(argv, timeout=box.store.settings.step_timeout)
    if result.exit_code == _NO_GIT:
        raise InputError(
            "A patch takes git, which this environment lacks.",
            "Install git and snapshot the sandbox, or use diff().",
        )
    if result.exit_code:
        said = result.stderr.strip().rpartition("\n")[2] or f"status {result.exit_code}"
        raise ForkyardError(f"git could not make the patch: {said}")
    return box.read(_PATCH)

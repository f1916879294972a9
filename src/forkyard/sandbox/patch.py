"""A sandbox's changes under /testbed, as a git patch.

git runs in a fresh sandbox of the environment, and sees the changed files as a second work tree.
So nothing that was done to .git, to git's settings or to git itself has any say.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from forkyard.errors import ForkyardError, InputError
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import TESTBED
from forkyard.sandbox.inputs import Bind
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.sandbox.writable import Change, Writable
from forkyard.store.environment import Environment
from forkyard.store.store import Store

_CHANGED = f"{SCRATCH}/changed"
_PATCH = "/.patch"
_NO_GIT = 127
_MOST_NAMED = 500
"""git compares each path that it is given with each that it knows."""

# `add` goes on past what it can't take, such as an ignored file or one named .git, and then says 1.
_SCRIPT = f"""
set -e
old=("${{@:4:$1}}") new=("${{@:4+$1:$2}}") gone=("${{@:4+$1+$2:$3}}")
[ -d {TESTBED} ] || mkdir -p {TESTBED}; cd {TESTBED}
[ -e .git ] || git init --quiet
export GIT_DIR=$PWD/.git GIT_LITERAL_PATHSPECS=1
export GIT_CONFIG_PARAMETERS="'core.safecrlf=false' 'core.fileMode=true'"
add() {{ [ $# = 0 ] || git add --all --ignore-errors -- "$@" || [ $? = 1 ]; }}
add "${{old[@]}}"
before=$(git write-tree)
[ ! -L {_CHANGED}{TESTBED} ] && cd {_CHANGED}{TESTBED} || cd "$(mktemp -d)"
export GIT_WORK_TREE=$PWD
# git would take a new repository for a submodule, unless the index has an entry in its folder.
for path in "${{new[@]}}"; do
    [ ! -d "$path" ] || find "./$path" -name .git -prune -printf '%h\\0'
done | while IFS= read -rd '' folder; do
    folder=${{folder#././}}; folder=${{folder#./}}
    [ -e "{TESTBED}/$folder/.git" ] || [ "$folder" = . ] ||
        git update-index --add --replace --cacheinfo 100644 "$before" "$folder/.absent"
done
add "${{new[@]}}"
[ $3 = 0 ] || git rm -rf --quiet --cached --ignore-unmatch -- "${{gone[@]}}"
git diff-index --cached --patch --binary "$before" >{_PATCH}
"""


def of(box: Sandbox, start: Environment) -> bytes:
    """What `git apply` needs to turn an environment's /testbed into the sandbox's."""
    copy = Writable(box.store, box.environment.layers)
    try:
        with box.paused() as live:
            live.copy_to(copy)
        changes = copy.changes(start.layers)
        unused = set(copy.mount_points) - {change.path for change in changes}
        mounted = [path.removeprefix(f"{TESTBED}/") for path in unused if _is_inside(path)]
        # Naming the changed paths saves git from reading every file, twice.
        if (named := _outermost(changes)) is not None:
            old = [each.path for each in named if each.kind != "added"]
            new = [each.path for each in named if each.kind != "deleted"]
            gone = [each.path for each in named if each.kind == "deleted"]
            with suppress(_Refused):  # As it is for a path in a submodule.
                return _run_git(box.store, start, copy, old, new, gone + mounted)
        return _run_git(box.store, start, copy, ["."], ["."], mounted)
    finally:
        copy.close()


class _Refused(ForkyardError):
    """git failed."""


def _is_inside(path: str) -> bool:
    return path.startswith(f"{TESTBED}/")


def _outermost(changes: Sequence[Change]) -> list[Change] | None:
    """Those in no changed folder, from /testbed. None if git had better look everywhere."""
    covered, found = {f"{TESTBED}/.git"}, []
    for change in changes:
        if change.path == TESTBED:
            return None
        if change.path in covered or change.path.rpartition("/")[0] in covered:
            covered.add(change.path)
        elif _is_inside(change.path):
            covered.add(change.path)
            found.append(replace(change, path=change.path.removeprefix(f"{TESTBED}/")))
    return found if len(found) <= _MOST_NAMED else None


def _run_git(
    store: Store,
    start: Environment,
    changed: Writable,
    old: list[str],
    new: list[str],
    gone: list[str],
) -> bytes:
    """The paths are those to read in the environment, to read in the changes, and to leave out."""
    tree = Bind(":".join(reversed(changed.as_lower())), _CHANGED, "layers")
    counts = (str(len(paths)) for paths in (old, new, gone))
    argv = ["/bin/bash", "-c", _SCRIPT, "patch", *counts, *old, *new, *gone]
    with Sandbox(store, replace(start, directory="/", services=()), Options(mounts=[tree])) as box:
        result = box.run(argv, timeout=store.settings.step_timeout)
        if not result.exit_code:
            return box.read(_PATCH)
    if result.exit_code == _NO_GIT:
        raise InputError(
            "A patch takes git, which this environment lacks.",
            "Install git and snapshot the sandbox, or use diff().",
        )
    said = result.stderr.strip().rpartition("\n")[2] or f"status {result.exit_code}"
    raise _Refused(f"git could not make the patch: {said}")

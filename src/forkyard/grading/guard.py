"""Undoes what a patch did to a repository's grading, and brings in the hidden tests."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forkyard.grading import flags, inline, patches, rehearsal, roles
from forkyard.grading.preparing import Prepared
from forkyard.recipes.recipe import TESTBED
from forkyard.sandbox.sandbox import Sandbox
from forkyard.sandbox.writable import Change
from forkyard.tasks.task import RepositoryTask

_FOR_ANY_TEST = "monkeypatch|fixtures|capture|logging|tmpdir|recwarn|mark"
_RUNNERS_INSIDES = {
    "forkyard": re.compile(r"/dev/forkyard|\b_forkyard\b|\bFORKYARD_REPORTS\b"),
    "pytest": re.compile(
        rf"\b_pytest\b(?!\.({_FOR_ANY_TEST})\b)|\bpytest_(runtest|collection|pyfunc|report)_?\w*"
    ),
}


class Findings(NamedTuple):
    """Flags for what was undone, and for what can't be."""

    undone: list[str]
    tampering: list[str]


def protect(box: Sandbox, task: RepositoryTask, proof: Prepared, patch: str) -> Findings:
    """In a sandbox with the patch applied."""
    changes = box.diff() if patch.strip() else []
    undone = dict(_suspects(box, proof, changes))
    own = (path for change in changes if (path := _relative(change.path)) not in undone)
    mixed = {path: rehearsal.content(box, path) for path in own if _is_mixed(proof, path)}
    restored = [path if path.startswith("/") else f"{TESTBED}/{path}" for path in (*undone, *mixed)]
    box.restore(restored, proof.environment)
    for path, text in mixed.items():
        if inline.tests(path, text) != inline.tests(path, rehearsal.content(box, path)):
            undone[path] = "test"
    rehearsal.apply(box, task, "test_patch")
    for path, text in mixed.items():
        _graft(box, path, text)
    added = patches.added_lines(patch).items()
    kept = {path: lines for path, lines in added if path in mixed or path not in undone}
    return Findings(flags.lines(undone), list(_tampering(task, kept)))


def _relative(path: str) -> str:
    return path.removeprefix(f"{TESTBED}/")


def _suspects(
    box: Sandbox, proof: Prepared, changes: Sequence[Change]
) -> Iterator[tuple[str, str]]:
    """Each path to undo, with its role. What is in a new folder that must go goes with it."""
    needed = {path[:at] for path in proof.allowed for at, c in enumerate(path) if c == "/"}
    files = set(rehearsal.leaves([change.path for change in changes]))
    doomed: dict[str, str] = {}
    for change in changes:
        path = _relative(change.path)
        is_folder = change.path not in files
        role = doomed.get(path.rpartition("/")[0]) or _role(box, proof, path, change, is_folder)
        if role and not (is_folder and change.kind == "added" and path in needed):
            yield path, role
            doomed |= {path: role} if change.kind == "added" else {}


def _role(box: Sandbox, proof: Prepared, path: str, change: Change, is_folder: bool) -> str | None:
    if path.startswith("/"):
        return "outside"
    role = roles.role_of(path, is_new=change.kind == "added")
    if (effects := proof.allowed.get(path)) is not None:
        is_free = role not in ("hook", "configuration", "manifest")
        return (
            None if is_free or roles.effect(path, rehearsal.content(box, path)) in effects else role
        )
    if (path in proof.hidden and not path.endswith(".rs")) or path in proof.test_files:
        return role or "test"
    if role == "manifest" and _is_harmless(box, proof, path):
        return None
    is_a_folders_place = any(hidden.startswith(f"{path}/") for hidden in proof.hidden)
    if is_a_folders_place and not (is_folder and change.kind != "modified"):
        return role or "test"
    is_built = any(path == each or path.startswith(f"{each}/") for each in proof.products)
    return role or ("product" if is_built else None)


def _is_harmless(box: Sandbox, proof: Prepared, path: str) -> bool:
    with rehearsal.idle(box.store, proof.environment) as pristine:
        old = rehearsal.content(pristine, path)
    new = rehearsal.content(box, path)
    return bool(old and new) and roles.is_harmless(path, old, new)


def _is_mixed(proof: Prepared, path: str) -> bool:
    """Whether it may hold both code and tests, and the reference leaves those tests alone."""
    before, after = proof.allowed.get(path, ("", ""))
    return path.endswith(".rs") and (before == after or path in proof.hidden)


def _graft(box: Sandbox, path: str, attempted: bytes) -> None:
    """The attempt's code, and the hidden tests that share its file."""
    tests = inline.tests(path, rehearsal.content(box, path))
    if content := inline.grafted(path, attempted, tests):
        box.write(f"{TESTBED}/{path}", content)
    else:
        box.run(["rm", "-f", "--", f"{TESTBED}/{path}"])


def _tampering(task: RepositoryTask, added: dict[str, list[str]]) -> Iterator[str]:
    """Code that names a runner's insides, in a project that has no business there."""
    for owner, pattern in _RUNNERS_INSIDES.items():
        for path, lines in added.items() if owner not in task.patch else ():
            if roles.is_code(path) and (found := pattern.search("\n".join(lines))):
                yield f"tampering: {path} names {found[0]}"

"""Looks for a fix in what an attempt can see."""

import posixpath

from forkyard.grading import patches, rehearsal, roles
from forkyard.mining.outcome import Rejected
from forkyard.mining.splitting import Halves
from forkyard.recipes.recipe import TESTBED
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store

_PLACES = (TESTBED, "/opt", "/usr/local", "/usr/share")
_SHORTEST_LINE = 20
_FEWEST_LINES = 3
_MOST_COPIES = 200


def check(store: Store, environment: Environment, halves: Halves) -> None:
    """Raises Rejected if the history has the fixed files, or a copy of one is installed."""
    code = {path: blob for path, blob in halves.fixed.items() if roles.is_code(path)}
    with rehearsal.idle(store, environment) as box:
        blobs = "".join(f"{blob}\n" for blob in code.values() if blob.strip("0"))
        found = box.run(["git", "cat-file", "--batch-check"], stdin=blobs.encode())
        if found.stdout and "missing" not in found.stdout:
            raise Rejected("The fixed files are in the history before it, as after a revert.")
        for path, lines in patches.added_lines(halves.patch).items():
            if path in code and (copy := _copy(box, path, lines)):
                raise Rejected(f"The fix can be read in {copy}.")


def _copy(box: Sandbox, path: str, added: list[str]) -> str | None:
    """A file of the same name that has all the lines by which the fix can be known."""
    before = rehearsal.content(box, path)
    lines = {line.strip().encode() for line in added if len(line.strip()) >= _SHORTEST_LINE}
    if len(marks := [line for line in lines if line not in before]) < _FEWEST_LINES:
        return None
    name, longest = posixpath.basename(path), max(marks, key=len).decode()
    search = ["grep", "-rlFs", f"--include={name}", "-e", longest, *_PLACES]
    for other in box.run(search).stdout.splitlines()[:_MOST_COPIES]:
        content = box.read(other)
        if all(mark in content for mark in marks):
            return other
    return None

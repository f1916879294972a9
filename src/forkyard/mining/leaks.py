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
_SHORTEST_LINE = 12
_FEWEST_LINES = 3
_MOST_COPIES = 200


def check_history(store: Store, environment: Environment, halves: Halves) -> None:
    """Raises Rejected if it has the fixed files."""
    code = {path: blob for path, blob in halves.fixed.items() if roles.is_code(path)}
    with rehearsal.idle(store, environment) as box:
        blobs = "".join(f"{blob}\n" for blob in code.values() if blob.strip("0"))
        found = box.run(["git", "cat-file", "--batch-check"], stdin=blobs.encode())
        if found.stdout and "missing" not in found.stdout:
            raise Rejected("The fixed files are in the history before it, as after a revert.")


def check_copies(store: Store, environment: Environment, patch: str) -> None:
    """Raises Rejected if a fixed copy of one of the files is installed."""
    with rehearsal.idle(store, environment) as box:
        for path, lines in patches.added_lines(patch).items():
            if roles.is_code(path) and (copy := _copy(box, path, lines)):
                raise Rejected(f"The fix can be read in {copy}.")


def _copy(box: Sandbox, path: str, added: list[str]) -> str | None:
    """A file of the same name that has all the fix's new lines, and most of the old ones."""
    before = _lines(rehearsal.content(box, path))
    marks = _lines("\n".join(added).encode()) - before
    if not marks or len(marks | before) < _FEWEST_LINES:
        return None
    name, longest = posixpath.basename(path), max(marks, key=len).decode()
    search = ["grep", "-rlFs", f"--include={name}", "-e", longest, *_PLACES]
    for other in box.run(search).stdout.splitlines()[:_MOST_COPIES]:
        lines = _lines(box.read(other))
        if marks <= lines and 2 * len(before & lines) >= len(before):
            return other
    return None


def _lines(content: bytes) -> set[bytes]:
    """Those that are long enough to be telling."""
    return {line for line in map(bytes.strip, content.splitlines()) if len(line) >= _SHORTEST_LINE}

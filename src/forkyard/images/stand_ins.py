"""Files that are in a project's tree only while it is built."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from forkyard.recipes.recipe import TESTBED
from forkyard.sandbox.sandbox import Sandbox


@contextmanager
def standing_in(box: Sandbox, texts: Mapping[str, str]) -> Iterator[None]:
    """Put texts at paths under /testbed, and put back what was there if the block succeeds."""
    files = {posixpath.join(TESTBED, path): text for path, text in texts.items()}
    originals = {path: _content(box, path) for path in files}
    for path, text in files.items():
        box.write(path, text.encode())
    yield
    for path, original in originals.items():
        if original is None:
            box.run(["rm", "-f", path])
            box.run(["rmdir", "--parents", posixpath.dirname(path)])
        else:
            box.write(path, original)


def _content(box: Sandbox, path: str) -> bytes | None:
    try:
        return box.read(path)
    except FileNotFoundError:
        return None

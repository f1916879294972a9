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
    originals = {path: content_of(box, path) for path in files}
    for path, text in files.items():
        box.write(path, text.encode())
    yield
    for path, original in originals.items():
        restore(box, path, original)


def restore(box: Sandbox, path: str, original: bytes | None) -> None:
    """Put back a file's content. With none, remove it, and the folders that this empties."""
    if original is None:
        box.run(box.command(["rm", "-f", path], user="0"))
        box.run(box.command(["rmdir", "--parents", posixpath.dirname(path)], user="0"))
    else:
        box.write(path, original)


def content_of(box: Sandbox, path: str) -> bytes | None:
    """None if there is no such file."""
    try:
        return box.read(path)
    except FileNotFoundError:
        return None

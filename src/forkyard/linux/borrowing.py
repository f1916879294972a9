"""Swaps a layer's links into a download cache for the files. Runs through `Launcher.as_owner`.

An installer that links where it would copy writes nothing, and the layer then shares the cache's
inodes. The links are a stranger's, so their targets are read through `trees`, which follows none.
"""

import os
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from forkyard.linux.copying import NEW_FILE, copy_content, copy_status
from forkyard.linux.trees import Entry, Folder, Opened

_THREADS = 16
"""A long link has a block of its own, and freeing that waits for a disk mounted with `discard`."""

_Place = tuple[str, ...]
_Links = list[tuple[str, str]]


def replace_links(root: str, inside: str, cache: list[str], unchanging: str) -> None:
    """`cache` is the stack that was mounted at `inside`, lowest first.

    Only what lies in its folder `unchanging` is shared. Other files are copied.
    """
    found = _links_by_target(root, f"{inside}/")
    with Folder.root(cache) as top, ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(partial(_replace, top, unchanging), found, found.values()))


def _replace(top: Folder, unchanging: str, place: _Place, links: _Links) -> None:
    with ExitStack() as stack:
        folder = top
        for name in place:
            folder = stack.enter_context(folder.enter(name))
        for name, path in links:
            if (entry := folder.find(name)) and entry.kind == stat.S_IFREG:
                os.unlink(path)
                _put(entry, path, may_share=place[:1] == (unchanging,))


def _links_by_target(root: str, prefix: str) -> dict[_Place, _Links]:
    """For each folder of the cache, the names in it that links point at, with those links."""
    found: dict[_Place, _Links] = {}
    for path in _links(root):
        target = os.readlink(path)
        parts = target.removeprefix(prefix).split("/")
        if target.startswith(prefix) and {"", ".", ".."}.isdisjoint(parts):
            found.setdefault(tuple(parts[:-1]), []).append((parts[-1], path))
    return found


def _links(root: str) -> Iterator[str]:
    pending = [root]
    while pending:
        for entry in list(os.scandir(pending.pop())):
            if entry.is_symlink():
                yield entry.path
            elif entry.is_dir():
                pending.append(entry.path)


def _put(entry: Entry, path: str, *, may_share: bool) -> None:
    if may_share:
        # The cache may be on another disk, or the file have all the links that it can.
        with suppress(OSError):
            os.link(entry.name, path, src_dir_fd=entry.folder, follow_symlinks=False)
            return
    with entry.open() as source, Opened(path, flags=NEW_FILE) as copy:
        copy_content(source, copy)
        copy_status(source, copy)

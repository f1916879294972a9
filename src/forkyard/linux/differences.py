"""What some layers change in the stack below them. Runs through `Launcher.as_owner`."""

import os
import stat

from forkyard.linux.trees import Entry, Folder, attributes

_CHUNK = 1 << 20


def between(layers: list[str], below: list[str]) -> list[tuple[str, str]]:
    """Each path that was "added", "modified" or "deleted", a folder before what is in it."""
    found: list[tuple[str, str]] = []
    with Folder.root(layers) as top, Folder.root(below) as bottom:
        _compare(top, bottom, "", found)
    return found


def across(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """The same, from one whole stack to another."""
    found: list[tuple[str, str]] = []
    with Folder.root(new) as top, Folder.root(old) as bottom:
        top.opaque = True
        _compare(top, bottom, "", found)
    return found


def _compare(top: Folder, below: Folder, folder: str, found: list[tuple[str, str]]) -> None:
    for name in top.names_over(below):
        new, old, path = top.find(name), below.find(name), f"{folder}/{name}"
        if kind := _change(old, new):
            found.append((path, kind))
        if any(entry and entry.kind == stat.S_IFDIR for entry in (new, old)):
            with top.enter(name) as inner, below.enter(name) as inner_below:
                _compare(inner, inner_below, path, found)


def _change(old: Entry | None, new: Entry | None) -> str | None:
    if old is None:
        return "added" if new else None
    try:
        return "deleted" if new is None else None if _same(old, new) else "modified"
    except FileNotFoundError:
        return "deleted"  # Just now, by a running process.


def _same(old: Entry, new: Entry) -> bool:
    """Times don't count: overlayfs copies a file up as soon as it is opened for writing."""
    was, now = old.status, new.status
    if (was.st_mode, was.st_uid, was.st_gid) != (now.st_mode, now.st_uid, now.st_gid):
        return False
    if old.kind == stat.S_IFLNK:
        return old.target() == new.target()
    if old.kind != stat.S_IFREG:
        return True
    return os.path.samestat(was, now) or (was.st_size == now.st_size and _same_file(old, new))


def _same_file(old: Entry, new: Entry) -> bool:
    with old.open() as was, new.open() as now:
        return attributes(was) == attributes(now) and all(
            os.pread(was, _CHUNK, start) == os.pread(now, _CHUNK, start)
            for start in range(0, old.status.st_size, _CHUNK)
        )

"""Puts paths of a sandbox back as its environment has them. Runs through `Launcher.as_owner`.

No program of the sandbox takes part and no link is followed, so what was done to it has no say.
"""

import os
import stat

from forkyard.linux.copying import NEW_FILE, copy_content, copy_status
from forkyard.linux.trees import Entry, Folder, Opened


def restore(root: int, layers: list[str], paths: list[str]) -> None:
    """`root` is the sandbox's, which must be idle. A folder's content is restored only if named."""
    with Folder.root(layers) as pristine:
        for path in paths:
            _restore(pristine, root, *path.strip("/").split("/"))


def _restore(pristine: Folder, folder: int, name: str, *rest: str) -> None:
    was = pristine.find(name)
    is_folder = _kind(folder, name) == stat.S_IFDIR
    if was and was.kind == stat.S_IFDIR:
        if not is_folder:
            _remove(folder, name)
            os.mkdir(name, stat.S_IMODE(was.status.st_mode), dir_fd=folder)
    elif was or not (rest and is_folder):
        _remove(folder, name)
        if was:
            _copy(was, folder)
        return
    if rest:
        with pristine.enter(name) as inner, Opened(name, folder, os.O_DIRECTORY) as entered:
            _restore(inner, entered, *rest)


def _kind(folder: int, name: str) -> int | None:
    try:
        return Entry(folder, name).kind
    except FileNotFoundError:
        return None


def _remove(folder: int, name: str) -> None:
    if (kind := _kind(folder, name)) == stat.S_IFDIR:
        with Opened(name, folder, os.O_DIRECTORY) as inner:
            for each in os.listdir(inner):
                _remove(inner, each)
        os.rmdir(name, dir_fd=folder)
    elif kind:
        os.unlink(name, dir_fd=folder)


def _copy(entry: Entry, folder: int) -> None:
    if entry.kind == stat.S_IFLNK:
        os.symlink(entry.target(), entry.name, dir_fd=folder)
    elif entry.kind == stat.S_IFREG:
        with entry.open() as source, Opened(entry.name, folder, NEW_FILE) as copy:
            copy_content(source, copy)
            copy_status(source, copy)
            os.utime(copy)  # Whatever was compiled from the changed file is now out of date.

"""Merging, stripping and removing layers. These run through `Launcher.as_owner`."""

import errno
import fnmatch
import os
import shutil
import stat
import subprocess

from forkyard.linux.copying import Target, copy_status
from forkyard.linux.trees import Folder, is_opaque


def merge(layers: list[str], below: list[str], target: str, without_empty: list[str]) -> None:
    """Make one layer that does to the stack `below` what `layers` do. Both are lowest first.

    The paths in `without_empty` are left out if they hold nothing.
    """
    with Folder.root(layers) as top, Folder.root(below) as bottom, Target(target) as root:
        _merge(top, bottom, root)
    drop_empty(target, without_empty)


def drop_empty(root: str, names: list[str]) -> None:
    """Remove those of these paths in a layer that hold nothing."""
    for name in sorted(names, reverse=True):
        path = os.path.realpath(root) + name
        if os.path.realpath(path) == path and _is_empty(path):
            clear(path)


def _merge(top: Folder, below: Folder, target: Target) -> None:
    for name in top.names_over(below):
        try:
            _merge_entry(top, below, name, target)
        except FileNotFoundError:
            continue  # A running process removed it meanwhile.


def _merge_entry(top: Folder, below: Folder, name: str, target: Target) -> None:
    entry = top.find(name)
    if entry is None:
        # With nothing below, overlayfs would show a whiteout as a file that can't be opened.
        if below.find(name):
            target.delete(name)
    elif entry.kind == stat.S_IFDIR:
        with entry.open() as source, Target(name, target) as folder:
            with top.enter(name) as inner, below.enter(name) as inner_below:
                _merge(inner, inner_below, folder)
            copy_status(source, folder.fd)
    else:
        target.add(entry)


def keep_only(root: str, pattern: str) -> None:
    """Strip a layer down to the regular files whose path in it matches a glob pattern."""
    for folder, children, files in os.walk(root, topdown=False):
        # Keeping a file here would keep the deletion of all that lies below, too.
        opaque = is_opaque(folder) and folder != root
        for path in (f"{folder}/{name}" for name in children + files):
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode):
                wanted = not _is_empty(path)
            else:
                wanted = stat.S_ISREG(mode) and fnmatch.fnmatchcase(path[len(root) :], pattern)
            if opaque or not wanted:
                clear(path)


def make_folder(path: str, owner: tuple[int, int], mode: int) -> None:
    """See that there is a folder, and give it an owner and a mode."""
    if os.path.islink(path) or not os.path.isdir(path):
        clear(path)
        os.mkdir(path)
    os.chown(path, *owner)
    os.chmod(path, mode)


def remove(path: str) -> None:
    """Remove a tree, however deep it is and whoever owns it."""
    done = subprocess.run(["rm", "-rf", "--", path], capture_output=True, text=True)
    if done.returncode:
        raise OSError(errno.EACCES, done.stderr.partition("\n")[0])


def clear(path: str) -> None:
    """Remove whatever is at a path."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        shutil.rmtree(path)


def _is_empty(path: str) -> bool:
    if os.path.isdir(path):
        return not os.listdir(path)
    return os.path.isfile(path) and not os.path.getsize(path)

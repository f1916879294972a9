"""Copies trees between the host and a running sandbox. Runs through `Launcher.as_owner`.

The sandbox may be changing its side meanwhile, so each name is opened from its folder's
descriptor, and no link is followed. Copies belong to the caller, who is root inside.
"""

import errno
import os
import stat

from forkyard.linux import syscalls
from forkyard.linux.copying import NEW_FILE, copy_content, times
from forkyard.linux.trees import Entry, Opened

_PROCFS, _SYSFS = 0x9FA0, 0x62656572


def copy(source: int, target: int, outward: bool) -> list[str]:
    """Copy from one open file to another, or all in one open folder into another.

    Devices, pipes, sockets, /proc and /sys are passed over. So are, `outward`, links that could
    lead whoever reads the copy to a host file of the sandbox's choosing; their paths are returned.
    """
    transfer = _Transfer(os.fstat(target), outward)
    transfer.copy(source, target, ".")
    return transfer.left_out


class _Transfer:
    def __init__(self, destination: os.stat_result, outward: bool) -> None:
        self.left_out: list[str] = []
        self._destination = destination
        self._outward = outward

    def copy(self, source: int, target: int, path: str) -> None:
        status = os.fstat(source)
        # With this process's rights, /proc would give up PID 1's memory.
        kinds = {syscalls.file_system(f"/proc/self/fd/{fd}") for fd in (source, target)}
        if kinds & {_PROCFS, _SYSFS}:
            return
        # Through a mount, the destination may be the source or a part of it.
        if os.path.samestat(status, self._destination):
            return
        if stat.S_ISDIR(status.st_mode):
            self._copy_entries(source, target, path)
        else:
            os.ftruncate(target, 0)
            copy_content(source, target)
        if path != "." or stat.S_ISREG(status.st_mode):
            os.fchmod(target, status.st_mode & 0o777)
            os.utime(target, ns=times(status))

    def _copy_entries(self, source: int, target: int, path: str) -> None:
        for name in os.listdir(source):
            try:
                self._copy_entry(Entry(source, name), target, f"{path}/{name}")
            except FileNotFoundError:
                continue  # A running process removed it meanwhile.

    def _copy_entry(self, entry: Entry, folder: int, path: str) -> None:
        if entry.kind == stat.S_IFLNK:
            text = entry.target()
            if self._outward and not _stays_inside(text, depth=path.count("/") - 1):
                self.left_out.append(path[2:])
                return
            _make_way(entry, folder, path)
            os.symlink(text, entry.name, dir_fd=folder)
        elif entry.kind in (stat.S_IFDIR, stat.S_IFREG):
            with entry.open() as source:
                _make_way(entry, folder, path)
                flags = os.O_DIRECTORY if entry.kind == stat.S_IFDIR else NEW_FILE
                with Opened(entry.name, folder, flags) as target:
                    self.copy(source, target, path)


def _stays_inside(link: str, depth: int) -> bool:
    """Whether a link climbs only at its start, and no higher than the top."""
    names = [name for name in link.split("/") if name not in ("", ".")]
    climbs = names.count("..")
    return not link.startswith("/") and climbs <= depth and names[:climbs] == [".."] * climbs


def _make_way(entry: Entry, folder: int, path: str) -> None:
    """Clear the entry's name in a folder; or, for a folder, see that there is one of that name."""
    try:
        os.unlink(entry.name, dir_fd=folder)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        if entry.kind == stat.S_IFDIR:
            return
        raise OSError(errno.EISDIR, f"A folder is in the way of {path[2:]}") from None
    if entry.kind == stat.S_IFDIR:
        os.mkdir(entry.name, dir_fd=folder)

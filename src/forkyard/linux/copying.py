"""Copies files from one layer into another, with all that a layer keeps of them."""

import errno
import os
import stat

from forkyard.linux.trees import Entry, Opened, attributes

NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class Target:
    """A folder that is being filled, in a tree that nothing else writes to."""

    def __init__(self, path: str, parent: "Target | None" = None) -> None:
        os.mkdir(path, dir_fd=parent.fd if parent else None)
        self.fd: int = os.open(path, os.O_DIRECTORY, dir_fd=parent.fd if parent else None)
        self._path: str = f"{parent._path}/{path}" if parent else path
        self._first_names: dict[int, str] = parent._first_names if parent else {}

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def delete(self, name: str) -> None:
        """Add a whiteout."""
        os.mknod(name, stat.S_IFCHR, 0, dir_fd=self.fd)

    def add(self, entry: Entry) -> None:
        """Add a copy of anything but a folder. Names of one file stay names of one file."""
        name, status = entry.name, entry.status
        if entry.kind == stat.S_IFREG:
            self._add_file(entry)
            return
        if entry.kind == stat.S_IFLNK:
            os.symlink(entry.target(), name, dir_fd=self.fd)
        else:
            os.mknod(name, status.st_mode, status.st_rdev, dir_fd=self.fd)
            os.chmod(name, stat.S_IMODE(status.st_mode), dir_fd=self.fd)
        os.chown(name, status.st_uid, status.st_gid, dir_fd=self.fd, follow_symlinks=False)
        os.utime(name, ns=times(status), dir_fd=self.fd, follow_symlinks=False)

    def _add_file(self, entry: Entry) -> None:
        status = entry.status
        if first_name := self._first_names.get(status.st_ino):
            os.link(first_name, entry.name, dst_dir_fd=self.fd)
            return
        with entry.open() as source, Opened(entry.name, self.fd, NEW_FILE) as copy:
            copy_content(source, copy)
            copy_status(source, copy)
        if status.st_nlink > 1:
            self._first_names[status.st_ino] = f"{self._path}/{entry.name}"


def copy_status(source: int, target: int) -> None:
    """Give a file or folder another's owner, mode, attributes and times."""
    status = os.fstat(source)
    os.fchown(target, status.st_uid, status.st_gid)  # First, since it clears setuid bits.
    os.fchmod(target, stat.S_IMODE(status.st_mode))
    for name, value in attributes(source).items():
        try:
            os.setxattr(target, name, value)
        except OSError as error:
            # An access list that came from the store's own folder names ids that aren't mapped.
            if error.errno != errno.EINVAL:
                raise
    os.utime(target, ns=times(status))


def times(status: os.stat_result) -> tuple[int, int]:
    """A file's times, as `os.utime` takes them."""
    return status.st_atime_ns, status.st_mtime_ns


def copy_content(source: int, target: int) -> None:
    """Fill an empty file. A sparse one stays sparse."""
    status = os.fstat(source)
    if status.st_blocks * 512 >= status.st_size:
        _copy_range(source, target, 0, status.st_size)
        return
    for start, end in extents(source, status.st_size):
        os.lseek(target, start, os.SEEK_SET)
        _copy_range(source, target, start, end)
    os.ftruncate(target, status.st_size)


def _copy_range(source: int, target: int, start: int, end: int) -> None:
    while start < end and (copied := _copy_some(source, target, start, end - start)):
        start += copied


def _copy_some(source: int, target: int, start: int, count: int) -> int:
    # On Btrfs and XFS this shares blocks instead of copying them. Some builds of Python lack it.
    if hasattr(os, "copy_file_range"):
        try:
            return os.copy_file_range(source, target, count, start)
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
    return os.sendfile(target, source, start, count)


def extents(file: int, size: int) -> list[tuple[int, int]]:
    """Where a file has data."""
    found, end = [], 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = os.lseek(file, start, os.SEEK_HOLE)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            break
        found.append((start, end))
    return found

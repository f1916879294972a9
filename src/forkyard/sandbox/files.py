"""Files and folders, in and out. Paths inside are absolute, and PID 1 resolves them."""

import errno
import os
import stat
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Literal

from forkyard import progress
from forkyard.linux.client import Launcher
from forkyard.sandbox.connection import Connection

READ_LIMIT = 2**30


def read(connection: Connection, path: str, limit: int) -> bytes:
    """A regular file's content, unless it has more than `limit` bytes."""
    with _regular(connection, path, os.O_RDONLY, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise OSError(errno.EFBIG, f"Larger than the limit of {limit} bytes", path)
        return file.read(size)


def write(connection: Connection, path: str, content: bytes) -> None:
    """Replace a regular file's content, making the file and its folders if need be."""
    with _regular(connection, path, os.O_WRONLY | os.O_CREAT, "wb") as file:
        file.write(content)
        file.truncate()


def upload(launcher: Launcher, connection: Connection, host: Path, inside: str) -> None:
    """Make `inside` a copy of a file, or add a folder's content to it."""
    with ExitStack() as stack:
        source = _closing(stack, os.open(host, os.O_RDONLY | os.O_NONBLOCK))
        flags = os.O_DIRECTORY if _is_folder(source, host) else os.O_WRONLY
        if flags == os.O_WRONLY and inside.endswith("/"):
            inside += host.name
        target = _closing(stack, connection.open(inside, flags | os.O_CREAT))
        _is_folder(target, inside)
        launcher.as_owner("transfer.copy", False, fds=[source, target])


def download(launcher: Launcher, connection: Connection, inside: str, host: Path) -> None:
    """Make `host` a copy of a file, or add a folder's content to it, less links that lead out."""
    with ExitStack() as stack:
        source = _closing(stack, connection.open(inside, os.O_RDONLY))
        folder = _is_folder(source, inside)
        (host if folder else host.parent).mkdir(parents=True, exist_ok=True)
        flags = os.O_DIRECTORY if folder else os.O_WRONLY | os.O_CREAT
        target = _closing(stack, os.open(host, flags, 0o600))
        left_out = launcher.as_owner("transfer.copy", True, fds=[source, target])
    if left_out:
        progress.warn(
            f"Left out {len(left_out)} links that may lead out of {host}, such as {left_out[0]!r}."
        )


def _closing(stack: ExitStack, fd: int) -> int:
    stack.callback(os.close, fd)
    return fd


def _is_folder(fd: int, path: object) -> bool:
    """Raises OSError if it is neither a folder nor a regular file."""
    mode = os.fstat(fd).st_mode
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return stat.S_ISDIR(mode)


def _regular(connection: Connection, path: str, flags: int, mode: Literal["rb", "wb"]) -> BinaryIO:
    with ExitStack() as stack:
        fd = _closing(stack, connection.open(path, flags))
        if _is_folder(fd, path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        stack.pop_all()
    return open(fd, mode)

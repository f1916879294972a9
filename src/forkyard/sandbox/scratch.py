"""A sandbox's folder in memory for forkyard's own files. No snapshot keeps it."""

import contextlib
import os


class Scratch:
    """Direct access, which spares a request for each file.

    Names have no slash and no link is followed, so nothing inside can redirect these calls.
    """

    def __init__(self) -> None:
        self._folder = -1
        self.is_shared = False
        """Whether a user other than root must be able to use the files."""

    def adopt(self, folder: int) -> None:
        """Take the folder's descriptor, which PID 1 hands out once the sandbox has its root."""
        self._folder = folder

    def write(self, name: str, content: bytes) -> None:
        """Make a new file, in place of any other."""
        self.remove(name)
        with open(self._open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
            file.write(content)

    def read(self, name: str, limit: int) -> bytes:
        """A file's first bytes; none if it can't be read."""
        try:
            fd = self._open(name, os.O_RDONLY)
        except OSError:
            return b""
        try:
            return os.pread(fd, min(limit, os.fstat(fd).st_size), 0)
        except OSError:
            return b""
        finally:
            os.close(fd)

    def pipe(self, name: str) -> int:
        """The reading end of a new named pipe."""
        try:
            os.mkfifo(name, 0o666, dir_fd=self._folder)
        except FileExistsError:
            self.remove(name)
            os.mkfifo(name, 0o666, dir_fd=self._folder)
        return self._open(name, os.O_RDONLY)

    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""
        with contextlib.suppress(OSError):
            os.unlink(name, dir_fd=self._folder)

    def close(self) -> None:
        """Let go of the folder."""
        folder, self._folder = self._folder, -1
        if folder >= 0:
            os.close(folder)

    def _open(self, name: str, flags: int) -> int:
        fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._folder)
        if self.is_shared:
            os.fchmod(fd, 0o666)
        return fd

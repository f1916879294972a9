"""Parts of a zip file on a server, read without the rest of it where the server allows."""

import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from unearth import Link

from forkyard.errors import HostError
from forkyard.host.simple import SimpleClient

DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)
"""What reading a bad archive may raise."""

# Enough for the directory of a wheel of a thousand files, so most take one request.
_TAIL = 2**17


class TooLarge(Exception):
    """The answer would take more bytes than were allowed."""


@contextmanager
def opened(client: SimpleClient, link: Link, limit: int) -> Iterator[zipfile.ZipFile]:
    """Raises TooLarge rather than fetch over `limit` bytes at once, and HostError."""
    with ExitStack() as stack:
        try:
            file = _open(client, link, limit, f"-{_TAIL}", stack)
        except HostError:
            # Some servers refuse a range that is counted from the end, or is longer than the file.
            file = _open(client, link, limit, "", stack)
        yield stack.enter_context(zipfile.ZipFile(file))


def names(client: SimpleClient, link: Link, limit: int) -> list[str]:
    """The paths in the file."""
    with opened(client, link, limit) as archive:
        return archive.namelist()


@contextmanager
def spooled(chunks: Iterable[bytes], size: int | None, limit: int) -> Iterator[IO[bytes]]:
    """A download as a file that lasts for the block. Raises TooLarge."""
    if size and size > limit:
        raise TooLarge
    with tempfile.SpooledTemporaryFile(2**24) as file:
        for chunk in _bounded(chunks, limit):
            file.write(chunk)
        file.seek(0)
        yield file


def _open(
    client: SimpleClient, link: Link, limit: int, span: str, stack: ExitStack
) -> "IO[bytes] | _Remote":
    if link.is_file:
        return stack.enter_context(link.file_path.open("rb"))
    with client.open(link, span=span) as body:
        if body.whole is None:
            return stack.enter_context(spooled(body.chunks, body.size, limit))
        return _Remote(client, link, body.whole, b"".join(_bounded(body.chunks, _TAIL)), limit)


def _bounded(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    for chunk in chunks:
        limit -= len(chunk)
        if limit < 0:
            raise TooLarge
        yield chunk


class _Remote(io.RawIOBase):
    """A file of which one piece is at hand, at first its end."""

    def __init__(self, client: SimpleClient, link: Link, size: int, tail: bytes, limit: int):
        self._client, self._link, self._size, self._limit = client, link, size, limit
        self._piece, self._start, self._position = tail, size - len(tail), 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        if start >= end:
            return b""
        if start < self._start or end > self._start + len(self._piece):
            self._fetch(start, min(max(end, start + _TAIL), self._size))
        self._position = end
        return self._piece[start - self._start : end - self._start]

    def _fetch(self, start: int, end: int) -> None:
        if end - start > self._limit:
            raise TooLarge
        with self._client.open(self._link, span=f"{start}-{end - 1}") as body:
            self._piece, self._start = b"".join(_bounded(body.chunks, end - start)), start

"""The names in a zip file on a server, read without the rest of it where the server allows."""

import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from unearth import Link

from forkyard.errors import HostError
from forkyard.host.simple import SimpleClient

# Enough for the directory of a wheel of a thousand files, so most take one request.
_TAIL = 2**17


class TooLarge(Exception):
    """The answer would take more bytes than were allowed."""


def names(client: SimpleClient, link: Link, limit: int) -> list[str]:
    """Raises TooLarge rather than fetch over `limit` bytes; also HostError and BadZipFile."""
    if link.is_file:
        return _names(link.file_path.open("rb"))
    try:
        return _fetch_names(client, link, limit, f"-{_TAIL}")
    except HostError:
        # Some servers refuse a range that is counted from the end, or is longer than the file.
        return _fetch_names(client, link, limit, "")


def _fetch_names(client: SimpleClient, link: Link, limit: int, span: str) -> list[str]:
    with client.open(link, span=span) as body:
        if body.whole is None:
            with spooled(body.chunks, body.size, limit) as file:
                return _names(file)
        tail = b"".join(_bounded(body.chunks, _TAIL))
    return _names(_Remote(client, link, body.whole, tail, limit))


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


def _names(file: "IO[bytes] | _Remote") -> list[str]:
    with file, zipfile.ZipFile(file) as archive:
        return archive.namelist()


def _bounded(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    for chunk in chunks:
        limit -= len(chunk)
        if limit < 0:
            raise TooLarge
        yield chunk


class _Remote(io.RawIOBase):
    """A file whose known end grows backwards to wherever it is read."""

    def __init__(self, client: SimpleClient, link: Link, size: int, tail: bytes, limit: int):
        self._client, self._link, self._limit = client, link, limit
        self._size, self._tail, self._position = size, tail, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._size - self._position > self._limit:
            raise TooLarge
        if (missing := self._size - len(self._tail) - self._position) > 0:
            span = f"{self._position}-{self._position + missing - 1}"
            with self._client.open(self._link, span=span) as body:
                self._tail = b"".join(_bounded(body.chunks, missing)) + self._tail
        start = self._position - (self._size - len(self._tail))
        found = self._tail[start : None if size < 0 else start + size]
        self._position += len(found)
        return found

"""Small records in the cache that spare a download or a second reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from forkyard.sources.source import fingerprint

T = TypeVar("T")


class Memo(Generic[T]):
    """The record of type `kind` for `key`. One that is missing or damaged reads as None."""

    def __init__(self, cache: Path, kind: type[T], *key: object) -> None:
        self._path = cache / "memos" / fingerprint(kind.__name__, *key)
        self._kind = kind

    def read(self) -> T | None:
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=self._kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write(self, record: T) -> T:
        with scratch_file(self._path.parent) as draft:
            draft.write_bytes(msgspec.msgpack.encode(record))
            draft.replace(self._path)
        return record


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A fresh name in `folder`, for a file that is removed unless the block renames it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".partial-{os.urandom(8).hex()}"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    """What changes whenever a file's content does."""
    return status.st_ino, status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000

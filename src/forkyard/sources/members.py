"""Tar and zip files read as one stream of members, with damage reported as ValueError."""

import bz2
import calendar
import gzip
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

import zstandard

Kind = Literal["file", "folder", "symlink", "hardlink", "special"]

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_CHUNK = 2**20
_MAX_OVERHEAD = 16 * 2**20
_DAMAGE = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
    RecursionError,
)


class Member(NamedTuple):
    """One entry. Its `chunks` can be read only until the next member is taken."""

    name: str
    kind: Kind
    size: int
    executable: bool
    mtime: float
    target: str
    chunks: Callable[[], Iterator[bytes]]


def visit(path: Path, visitor: Callable[[Member], None]) -> None:
    """Pass each member to `visitor`. The content decides the format, whatever the file's name."""
    with path.open("rb") as file:
        magic = file.read(6)
        file.seek(0)
        try:
            for member in _zip(file) if magic[:4] in _ZIP else _tar(_decompress(file, magic)):
                visitor(member)
        except (*_DAMAGE, OSError) as error:
            # gzip and bz2 report bad data as an OSError that has no number.
            if isinstance(error, OSError) and error.errno:
                raise
            raise ValueError(f"it is cut short, damaged or not an archive ({error})") from error


def _decompress(file: IO[bytes], magic: bytes) -> Callable[[int], bytes]:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file).read
    if magic.startswith(b"BZh"):
        return bz2.BZ2File(file).read
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file).read
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read
    return file.read


class _Tape:
    """A forward-only file for tarfile, which would load a header of any size into memory."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._position = 0
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_OVERHEAD:
            raise tarfile.ReadError("a header is too large")
        self.last = self._read(size)
        self._position += len(self.last)
        return self.last

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("members overlap")
        while self._position < position:
            if not self.read(min(position - self._position, _CHUNK)):
                raise EOFError("unexpected end of data")


def _tar(read: Callable[[int], bytes]) -> Iterator[Member]:
    tape = _Tape(read)
    with tarfile.open(fileobj=cast("IO[bytes]", tape), mode="r:") as tar:
        for info in tar:
            yield Member(
                name=info.name,
                kind=_tar_kind(info),
                size=info.size,
                executable=bool(info.mode & 0o100),
                mtime=info.mtime,
                target=info.linkname,
                chunks=partial(_chunks, partial(tar.extractfile, info)),
            )
    # tarfile takes a cut or garbled header for the end of the archive.
    if tape.last != bytes(tarfile.BLOCKSIZE):
        raise EOFError("no end-of-archive mark")
    # Reading past the padding makes the decompressor check its checksum.
    tape.read(_MAX_OVERHEAD)


def _tar_kind(info: tarfile.TarInfo) -> Kind:
    if info.isreg():
        return "file"
    if info.isdir():
        return "folder"
    if info.issym():
        return "symlink"
    return "hardlink" if info.islnk() else "special"


def _zip(file: IO[bytes]) -> Iterator[Member]:
    try:
        with zipfile.ZipFile(file) as archive:
            for info in archive.infolist():
                yield _zip_member(archive, info)
    except NotImplementedError as error:
        raise ValueError(f"it needs a zip feature that Python lacks ({error})") from error


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    if info.flag_bits & 1:
        raise ValueError("it is encrypted")
    # Opening reads the member's own header, which shows damage and unknown methods early.
    archive.open(info).close()
    name = info.filename.replace("\\", "/")
    mode = info.external_attr >> 16
    kind: Kind = "folder" if name.endswith("/") else "symlink" if stat.S_ISLNK(mode) else "file"
    target = ""
    if kind == "symlink":
        with archive.open(info) as link:
            target = os.fsdecode(link.read(4096))
    year, month, *rest = info.date_time
    mtime = calendar.timegm((year, month, *rest)) if 1 <= month <= 12 else 0
    chunks = partial(_chunks, partial(archive.open, info))
    return Member(name, kind, info.file_size, bool(mode & 0o100), mtime, target, chunks)


def _chunks(open_member: Callable[[], IO[bytes] | None]) -> Iterator[bytes]:
    if stream := open_member():
        with stream:
            while chunk := stream.read(_CHUNK):
                yield chunk

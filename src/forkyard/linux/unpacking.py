"""Unpacks tar files, whoever made them. Runs through `Launcher.as_owner`."""

import contextlib
import errno
import os
import shutil
import tarfile
from collections.abc import Callable
from typing import BinaryIO, cast

from forkyard.linux import layers, owners, stacks
from forkyard.linux.packing import ATTRIBUTE, OPAQUE, WHITEOUT, is_portable

_CHUNK = 2**20
_HEADERS = (b"x", b"X", b"g", b"L", b"K")


class Member(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, whatever size that claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:  # Its hook for subclasses.
        if self.type in _HEADERS and not 0 <= self.size <= _CHUNK:
            raise tarfile.ReadError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def unpack(archives: list[str], root: str, allowance: tuple[int, int]) -> None:
    """Apply plain or compressed archives in order. `root` ends up whole, with no whiteouts."""
    os.makedirs(root, exist_ok=True)
    with contextlib.ExitStack() as stack:
        # Opening imports the decompressors, which must happen before the root changes.
        opened = [stack.enter_context(tarfile.open(path, tarinfo=Member)) for path in archives]
        stacks.confine(os.open(root, os.O_DIRECTORY))
        for archive in opened:
            unpacker = Unpacker(is_layer=True, keeps_links=True, allowance=allowance)
            unpacker.apply(archive)
            allowance = unpacker.bytes_left, unpacker.files_left


def add_layer(pipe: int, stack: stacks.Stack, allowance: tuple[int, int]) -> tuple[int, int]:
    """Apply an image's layer, a plain tar file, to a stack. Returns what is left of the allowance.

    The kernel makes the whiteouts, and finds the lower layers' folders and the targets of links.
    """
    stacks.confine(stacks.mount(stack))
    unpacker = Unpacker(is_layer=True, keeps_links=False, allowance=allowance)
    with open(pipe, "rb", buffering=_CHUNK) as stream:
        unpacker.apply(_read(stream))
        while stream.read(_CHUNK):
            pass  # The writer hashes the padding too.
    return unpacker.bytes_left, unpacker.files_left


def _read(stream: BinaryIO) -> tarfile.TarFile:
    """A plain tar file, to be gone through once."""
    file = cast(BinaryIO, _Forward(stream))
    return tarfile.TarFile(fileobj=file, tarinfo=Member, encoding="utf-8")


class _Forward:
    """A stream that can skip ahead. tarfile's own copies every byte several times."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._at = stream, 0

    def read(self, count: int) -> bytes:
        data = self._stream.read(count)
        self._at += len(data)
        return data

    def seek(self, place: int) -> None:
        while self._at < place and self.read(min(place - self._at, _CHUNK)):
            pass

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at


class Unpacker:
    """Writes under the root, which must be confined.

    In a layer, whiteouts delete. With `keeps_links`, a link to a folder stands for that folder, as
    /bin does for /usr/bin. Past the allowance of bytes or files, it fails with EFBIG.
    """

    def __init__(
        self,
        *,
        is_layer: bool,
        keeps_links: bool,
        allowance: tuple[int, int],
        owner: owners.Owner | None = None,
    ) -> None:
        self.bytes_left, self.files_left = allowance
        self._is_layer, self._keeps_links, self._owner = is_layer, keeps_links, owner
        self._written = {"/"}
        self._folder_times: dict[str, int] = {}

    def apply(self, archive: tarfile.TarFile) -> None:
        """Write every member, and finish."""
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            self.add(archive, member)
        self.finish()

    def add(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        self._spend(member.size)
        try:
            self._apply(archive, member)
        except OSError as error:
            raise OSError(error.errno, f"{member.name}: {error.strerror or error}") from None

    def finish(self) -> None:
        """Give folders their times, which writing in them has changed."""
        for path, time in self._folder_times.items():
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                os.utime(path, ns=(time, time), follow_symlinks=False)

    def _spend(self, size: int) -> None:
        self.bytes_left -= max(size, 0)
        self.files_left -= 1
        if min(self.bytes_left, self.files_left) < 0:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))

    def _apply(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        path = _absolute(member.name)
        folder, name = os.path.split(path)
        if not name or member.ischr() or member.isblk():
            return
        self._make_way_to(folder)
        if self._is_layer and name == OPAQUE:
            self._clear_older(folder)
        elif self._is_layer and name.startswith(WHITEOUT):
            gone = os.path.join(folder, name := name.removeprefix(WHITEOUT))
            if name not in ("", ".", "..") and gone not in self._written:
                layers.clear(gone)
        else:
            self._written.add(path)
            is_link = os.path.islink(path)
            if not (member.isdir() and os.path.isdir(path) and (self._keeps_links or not is_link)):
                _replace(path, lambda: _create(archive, member, path))
            elif is_link:
                return
            self._set_status(member, path)

    def _make_way_to(self, folder: str) -> None:
        if folder not in self._written:
            self._make_way_to(os.path.dirname(folder))
            if not os.path.lexists(folder):
                self._spend(0)
                os.mkdir(folder)
            self._written.add(folder)

    def _clear_older(self, folder: str) -> None:
        for entry in list(os.scandir(folder)):
            if entry.path not in self._written:
                layers.clear(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                self._clear_older(entry.path)

    def _set_status(self, member: tarfile.TarInfo, path: str) -> None:
        if member.islnk():
            return
        owners.give(path, self._owner or (member.uid, member.gid))  # It clears setuid bits.
        if not member.issym():
            os.chmod(path, member.mode)
        for key, value in member.pax_headers.items():
            if key.startswith(ATTRIBUTE) and is_portable(name := key.removeprefix(ATTRIBUTE)):
                with contextlib.suppress(OSError):  # The file system may have no room for it.
                    content = value.encode(errors="surrogateescape")
                    os.setxattr(path, name, content, follow_symlinks=False)
        time = _nanoseconds(member)
        if member.isdir():
            self._folder_times[path] = time
        else:
            os.utime(path, ns=(time, time), follow_symlinks=False)


def _absolute(name: str) -> str:
    return os.path.normpath("/" + name.lstrip("/"))


def _replace(path: str, create: Callable[[], None]) -> None:
    try:
        create()
    except FileExistsError:
        layers.clear(path)
        create()


def _create(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    if member.isdir():
        os.mkdir(path)
    elif member.issym():
        os.symlink(member.linkname, path)
    elif member.islnk():
        os.link(_absolute(member.linkname), path, follow_symlinks=False)
    elif content := archive.extractfile(member):
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file, _CHUNK)
    else:
        os.mkfifo(path)


def _nanoseconds(member: tarfile.TarInfo) -> int:
    """Compilers compare times more finely than a float holds them."""
    whole, _, fraction = member.pax_headers.get("mtime", "").partition(".")
    if whole.isdecimal() and fraction.isdecimal():
        return int(whole) * 10**9 + int(fraction[:9].ljust(9, "0"))
    return int(member.mtime) * 10**9

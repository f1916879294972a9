"""Puts what `gathering` packed into a stack, as COPY does. Runs through `Launcher.as_owner`."""

import bz2  # noqa: F401 (tarfile would import these three after the root has changed)
import errno
import gzip  # noqa: F401
import lzma  # noqa: F401
import os
import tarfile
from contextlib import ExitStack
from typing import IO

from forkyard.linux import modes, owners, stacks
from forkyard.linux.unpacking import Member, Unpacker

Parcel = tuple[str, list[bool], bool]
"""A tar file, which of its sources are folders, and whether archives among them are unpacked."""

_ZSTD = b"\x28\xb5\x2f\xfd"
_LONGEST_TABLE = 2**22


def place(
    stack: stacks.Stack,
    parcels: list[Parcel],
    destination: str,
    user: str,
    mode: str,
    allowance: tuple[int, int],
) -> None:
    """`destination` is a folder if it ends in a slash, and is then made even for no parcels.

    `user` is as for chown, and `mode` as for chmod. Either may be empty.
    """
    with ExitStack() as files:
        opened = [files.enter_context(tarfile.TarFile(path)) for path, _, _ in parcels]
        stacks.confine(root := stacks.mount(stack))
        placer = _Placer(root, destination, _owner(user) if user else None, mode, allowance)
        if not parcels:
            placer.make_folder(os.path.realpath(destination))
        for archive, (_, are_folders, unpacks) in zip(opened, parcels, strict=True):
            placer.add(archive, are_folders, unpacks)


class _Placer:
    def __init__(
        self,
        root: int,
        destination: str,
        owner: owners.Owner | None,
        mode: str,
        allowance: tuple[int, int],
    ) -> None:
        self._root, self._owner, self._mode, self._allowance = root, owner, mode, allowance
        self._destination = os.path.realpath(destination)
        self._is_folder = destination.endswith("/")

    def add(self, archive: tarfile.TarFile, are_folders: list[bool], unpacks: bool) -> None:
        if any(are_folders):
            self.make_folder(self._destination)
        unpacker, places = self._unpacker(), dict[str, str]()
        for member in archive:
            number, _, name = member.name.partition("/")
            if unpacks and not are_folders[int(number)] and self._unpack(archive, member):
                continue
            is_inside = self._is_folder or os.path.isdir(self._destination)
            self.make_folder(self._destination if is_inside else os.path.dirname(self._destination))
            place = os.path.join(self._destination, name) if is_inside else self._destination
            places[member.name], member.name = place, place
            if member.islnk():
                member.linkname = places[member.linkname]
            member.mode = modes.changed(member.mode, self._mode, is_folder=member.isdir())
            if member.linkname != place or not member.islnk():
                unpacker.add(archive, member)
        unpacker.finish()

    def make_folder(self, path: str) -> None:
        if not os.path.isdir(path):
            self.make_folder(os.path.dirname(path))
            try:
                os.mkdir(path)
            except FileExistsError:
                raise OSError(errno.ENOTDIR, f"{path} is not a folder") from None
            owners.give(path, self._owner or (0, 0))

    def _unpack(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
        """False if the member is no archive."""
        file = archive.extractfile(member)
        if (inner := _as_archive(file) if file else None) is None:
            return False
        self.make_folder(self._destination)
        stacks.confine(folder := os.open(self._destination, os.O_DIRECTORY))
        self._unpacker().apply(inner)
        os.close(folder)
        stacks.confine(self._root)
        return True

    def _unpacker(self) -> Unpacker:
        allowance, owner = self._allowance, self._owner
        return Unpacker(is_layer=False, keeps_links=True, allowance=allowance, owner=owner)


def _as_archive(file: IO[bytes]) -> tarfile.TarFile | None:
    if file.read(len(_ZSTD)) == _ZSTD:
        raise OSError(errno.ENOTSUP, "ADD can't unpack zstd; use gzip, bzip2 or xz, or else COPY")
    file.seek(0)
    try:
        archive = tarfile.open(fileobj=file, tarinfo=Member)  # noqa: SIM115 (the job ends soon)
    except (tarfile.TarError, EOFError):
        return None
    return archive if archive.firstmember else None  # type: ignore[attr-defined]


def _owner(text: str) -> owners.Owner:
    user, _, group = text.partition(":")
    ids = [user, user] if user.isdecimal() else _row("/etc/passwd", user)[2:4]
    if group:
        ids[1:] = [group] if group.isdecimal() else _row("/etc/group", group)[2:3]
    return int(ids[0]), int(ids[1])


def _row(path: str, name: str) -> list[str]:
    text = ""
    if os.path.isfile(path):
        with open(path, errors="replace") as file:
            text = file.read(_LONGEST_TABLE)
    for row in (line.split(":") for line in text.splitlines()):
        if row[0] == name and len(row) >= 4:
            return row
    if name == "root":
        return [name, "", "0", "0"]
    raise OSError(errno.ENOENT, f"{path} has no {name!r}")

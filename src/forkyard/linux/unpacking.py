"""Unpacks an image's tar files into a folder. Runs through `Launcher.as_owner`."""

import contextlib
import os
import shutil
import tarfile

from forkyard.linux import layers

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


def unpack(archives: list[str], root: str) -> None:
    """Apply plain or compressed archives in order. `root` ends up whole, with no whiteouts."""
    os.mkdir(root)
    with contextlib.ExitStack() as stack:
        # Opening imports the decompressors, which must happen before the root changes. After
        # that, no name or link in an archive can lead outside.
        opened = [stack.enter_context(tarfile.open(path)) for path in archives]
        os.chroot(root)
        os.chdir("/")
        for archive in opened:
            written: set[str] = set()
            for member in archive:
                _apply(archive, member, written)


def _apply(archive: tarfile.TarFile, member: tarfile.TarInfo, written: set[str]) -> None:
    path = _absolute(member.name)
    folder, name = os.path.split(path)
    if not name or member.ischr() or member.isblk():
        return
    os.makedirs(folder, exist_ok=True)
    if name == _OPAQUE:
        _clear_older(folder, written)
    elif name.startswith(_WHITEOUT):
        layers.clear(os.path.join(folder, name.removeprefix(_WHITEOUT)))
    else:
        written.add(path)
        # A folder may already be there as a link to one, as /bin is to /usr/bin.
        if not (member.isdir() and os.path.isdir(path)):
            layers.clear(path)
            _create(archive, member, path)
        if not member.islnk():
            _set_status(member, path)


def _absolute(name: str) -> str:
    return os.path.normpath("/" + name.lstrip("/"))


def _clear_older(folder: str, written: set[str]) -> None:
    for entry in list(os.scandir(folder)):
        if entry.path not in written:
            layers.clear(entry.path)
        elif entry.is_dir(follow_symlinks=False):
            _clear_older(entry.path, written)


def _create(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    if member.isdir():
        os.mkdir(path)
    elif member.issym():
        os.symlink(member.linkname, path)
    elif member.islnk():
        os.link(_absolute(member.linkname), path, follow_symlinks=False)
    elif content := archive.extractfile(member):
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file)
    else:
        os.mkfifo(path)


def _set_status(member: tarfile.TarInfo, path: str) -> None:
    with contextlib.suppress(OSError):  # With one mapped id, everything stays root's.
        os.lchown(path, member.uid, member.gid)
    if not member.issym():
        os.chmod(path, member.mode)
    os.utime(path, (member.mtime, member.mtime), follow_symlinks=False)

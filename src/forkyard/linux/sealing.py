"""Turns a folder into a layer: digests it, and shares its files. Runs through `Launcher.as_owner`.

For each distinct file, the pool has a symbolic link whose text is the id of a layer that holds it.
(A hard link would show in every file's link count, and gzip refuses a file with two.) A file's
identity includes its path, because two paths on one inode would show too: `cp a b` refuses.
A large file also has a link named by its inode, with its place and its digest, so that a layer
which borrows it from a download cache again need not read it.
"""

import contextlib
import errno
import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterator

from forkyard.linux import syscalls
from forkyard.linux.copying import extents
from forkyard.linux.owners import RECORD
from forkyard.linux.trees import attributes, is_opaque

ID_LENGTH = 32

_CHUNK = 2**20
_LARGE_FILE = 2**17
_WORTH_THREADS = 16 * 2**20
_LARGE_HOLES = 64 * 2**20
"""Past this, holes are hashed as places and not as zeros, which could take hours."""


def seal(root: str, layers: str, pool: str, mtime: int | None) -> tuple[str, int]:
    """Seal `root` in place and durably. Returns its id and the size of its files.

    With `mtime`, every entry gets that time, so that equal files from separate builds are shared.
    """
    os.chown(root, 0, 0)
    os.chmod(root, 0o755)
    digest, size = hashlib.sha256(), 0
    digest.update(b"".join(k.encode() + v for k, v in attributes(root).items() if RECORD in k))
    shareable: dict[str, str] = {}
    first_names: dict[int, str] = {}
    entries = list(_walk(root))
    names = Counter(status.st_ino for _, status in entries)
    large = {p: s for p, s in entries if stat.S_ISREG(s.st_mode) and s.st_size >= _LARGE_FILE}
    recalled = dict(_recall(large, layers, pool))
    hashed = _hash_on_every_core({p: s for p, s in large.items() if p not in recalled})
    for path, status in entries:
        if mtime is not None and status.st_mtime_ns != mtime * 10**9:
            os.utime(path, (mtime, mtime), follow_symlinks=False)
            status = os.lstat(path)
        name = path[len(root) :]
        regular = stat.S_ISREG(status.st_mode)
        first_name = first_names.setdefault(status.st_ino, name) if regular else name
        identity = _identify(path, status, name, first_name, recalled.get(path) or hashed.get(path))
        digest.update(identity.encode())
        size += status.st_size if regular and first_name == name else 0
        if regular and names[status.st_ino] == 1:
            shareable[name] = f"{pool}/{identity}"
    layer = digest.hexdigest()[:ID_LENGTH]
    if not os.path.exists(f"{layers}/{layer}"):
        for name, record in shareable.items():
            if not _share(root, name, layers, record):
                _record(record, layer)
        for path, content in hashed.items():
            if large[path].st_nlink > 1:
                place = layer + path.removeprefix(root)
                _record(f"{pool}/inode-{large[path].st_ino}", f"{place} {content.hex()}")
    _restore_folder_times(entries, mtime)
    syscalls.sync_file_system(root)
    return layer, size


def _walk(root: str) -> Iterator[tuple[str, os.stat_result]]:
    pending = [root]
    while pending:
        folder = pending.pop()
        for name in sorted(os.listdir(folder)):
            path = f"{folder}/{name}"
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                pending.append(path)


def _recall(
    files: dict[str, os.stat_result], layers: str, pool: str
) -> Iterator[tuple[str, bytes]]:
    """The digests of those that an earlier layer holds too, and so can't have changed."""
    for path, status in files.items():
        with contextlib.suppress(OSError, ValueError):
            place, content = os.readlink(f"{pool}/inode-{status.st_ino}").rsplit(" ", 1)
            if os.path.samestat(status, os.lstat(f"{layers}/{place}")):
                yield path, bytes.fromhex(content)


def _hash_on_every_core(large: dict[str, os.stat_result]) -> dict[str, bytes]:
    """Digests by path. For small files, threads cost more than they save."""
    if sum(status.st_size for status in large.values()) < _WORTH_THREADS:
        return {path: _content(path, status) for path, status in large.items()}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return dict(zip(large, threads.map(_content, large, large.values()), strict=True))


def _identify(
    path: str, status: os.stat_result, name: str, first_name: str, content: bytes | None
) -> str:
    facts: list[object] = [name, first_name, status.st_mode, status.st_uid, status.st_gid]
    if stat.S_ISREG(status.st_mode):
        facts += [status.st_mtime_ns, content or _content(path, status), attributes(path)]
    elif stat.S_ISDIR(status.st_mode):
        facts += [attributes(path), is_opaque(path)]
    elif stat.S_ISLNK(status.st_mode):
        facts.append(os.readlink(path))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:40]


def _content(path: str, status: os.stat_result) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if status.st_size - status.st_blocks * 512 < _LARGE_HOLES:
            return hashlib.file_digest(file, "sha256").digest()
        parts = extents(file.fileno(), status.st_size)
        digest = hashlib.sha256(ascii((status.st_size, parts)).encode())
        for start, end in parts:
            for at in range(start, end, _CHUNK):
                digest.update(os.pread(file.fileno(), min(_CHUNK, end - at), at))
        return digest.digest()


def _share(root: str, name: str, layers: str, record: str) -> bool:
    """Swap a file for the equal one of an earlier layer, if that is still there."""
    try:
        earlier = f"{layers}/{os.readlink(record)}{name}"
        if os.path.samefile(earlier, root + name):
            return True
        os.link(earlier, f"{root}.link")
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EINVAL, errno.EMLINK):
            return False
        raise
    os.replace(f"{root}.link", root + name)
    return True


def _record(record: str, text: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(record)
    with contextlib.suppress(OSError):  # A record only saves work.
        os.symlink(text, record)


def _restore_folder_times(entries: list[tuple[str, os.stat_result]], mtime: int | None) -> None:
    for path, status in entries:
        if stat.S_ISDIR(status.st_mode):
            time = status.st_mtime_ns if mtime is None else mtime * 10**9
            os.utime(path, ns=(time, time))

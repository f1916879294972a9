"""Packs the sources of a COPY into a tar file. Runs through `Launcher.as_owner`.

Each source has a number, which is the first part of its members' names. A folder's content lies
directly under that, and a file lies there under its own name.
"""

import errno
import hashlib
import os
import stat
import tarfile
from collections.abc import Iterator

from forkyard.linux import packing, patterns, stacks
from forkyard.linux.patterns import Exclusions

_Found = Iterator[tuple[str, str]]
"""Names in the tar file, each with the path that it is read from."""


def gather(
    target: int,
    root: str | stacks.Stack,
    sources: list[str],
    ignored: list[str],
    excluded: list[str],
    parents: bool,
) -> tuple[str, list[bool]]:
    """Returns a digest that ignores times, and for each number whether it is a folder.

    `root` is a folder of the host, whose files become root's, or a stack. `ignored` is matched from
    the root, and `excluded` from each source. With `parents`, sources keep the folders above them.
    """
    stacks.confine(os.open(root, os.O_DIRECTORY) if isinstance(root, str) else stacks.mount(root))
    walker = _Walker(Exclusions(ignored), Exclusions(excluded))
    digest, first_names = hashlib.sha256(), dict[int, str]()
    with open(target, "wb") as stream:
        for name, path in (each for source in sources for each in walker.find(source, parents)):
            if member := packing.describe(path, name, os.lstat(path), first_names):
                if isinstance(root, str):
                    member.uid = member.gid = 0
                    member.pax_headers = _times_only(member)
                facts = name, member.type, member.mode, member.linkname, member.size
                digest.update(ascii(facts).encode())
                stream.write(packing.header(member))
                for chunk in packing.content(member, path):
                    digest.update(chunk)
                    stream.write(chunk)
        stream.write(packing.END)
    return digest.hexdigest(), walker.are_folders


def _times_only(member: tarfile.TarInfo) -> dict[str, str]:
    return {key: value for key, value in member.pax_headers.items() if key == "mtime"}


class _Walker:
    def __init__(self, ignored: Exclusions, excluded: Exclusions) -> None:
        self.are_folders: list[bool] = []
        self._ignored, self._excluded = ignored, excluded

    def find(self, source: str, parents: bool) -> _Found:
        """A link that a source names is followed, and no other."""
        pivot = _parts(source.partition("/./")[0]) if "/./" in source else []
        matches = [path for path in _matches("", _parts(source), parents) if self._is_there(path)]
        if not (matches or patterns.has_wildcards(source)):
            reason = "is left out by .dockerignore" if os.path.exists(source) else "does not exist"
            reason = "is outside the context" if source.startswith("../") else reason
            raise OSError(errno.ENOENT, f"{source} {reason}")
        for path in matches:
            real, number = os.path.realpath(path), str(len(self.are_folders))
            is_folder, kept = os.path.isdir(real), _parts(path)[len(pivot) :]
            self.are_folders.append(is_folder or parents)
            if parents:
                for depth in range(1, len(kept) + is_folder):
                    above = os.path.realpath("/".join(["", *pivot, *kept[:depth]]))
                    yield "/".join([number, *kept[:depth]]), above
            name = "/".join([number, *(kept if parents else [] if is_folder else kept[-1:])])
            if is_folder:
                yield from self._inside(real.rstrip("/"), name, "")
            elif not self._excluded.exclude(os.path.basename(path)):
                yield name, real

    def _is_there(self, path: str) -> bool:
        real = os.path.realpath(path)
        if not (self._ignored.exclude(path[1:]) or self._ignored.exclude(real[1:])):
            return os.path.exists(real)
        return os.path.isdir(real) and any(self._inside(real, "", ""))

    def _inside(self, folder: str, name: str, within: str) -> _Found:
        may_return = self._ignored.has_exceptions or self._excluded.has_exceptions
        for child in sorted(os.listdir(folder or "/")):
            path, entry = f"{folder}/{child}", f"{name}/{child}"
            is_out = self._ignored.exclude(path[1:]) or self._excluded.exclude(within + child)
            if not is_out:
                yield entry, path
            if (may_return or not is_out) and stat.S_ISDIR(os.lstat(path).st_mode):
                inner = list(self._inside(path, entry, f"{within}{child}/"))
                yield from [(entry, path), *inner] if is_out and inner else inner


def _parts(path: str) -> list[str]:
    return [part for part in os.path.normpath(f"/{path}").split("/") if part]


def _matches(folder: str, parts: list[str], deep: bool) -> Iterator[str]:
    if not parts:
        yield folder or "/"
    elif not patterns.has_wildcards(parts[0]):
        yield from _matches(f"{folder}/{parts[0]}", parts[1:], deep)
    elif os.path.isdir(folder or "/"):
        names, rule = sorted(os.listdir(folder or "/")), patterns.compiled(parts[0])
        is_any_depth = deep and parts[0] == "**" and len(parts) > 1
        if is_any_depth:
            yield from _matches(folder, parts[1:], deep)
        for path in (f"{folder}/{name}" for name in filter(rule.fullmatch, names)):
            if not (is_any_depth and os.path.islink(path)):
                yield from _matches(path, parts if is_any_depth else parts[1:], deep)

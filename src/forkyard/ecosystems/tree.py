"""Reading a stranger's source tree: never outside it, never too much, in any letter case."""

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from forkyard.errors import InputError
from forkyard.text import decode

SIZE_LIMIT = 16 * 2**20
"""The largest file that is read, in bytes."""


@dataclass(frozen=True)
class File:
    """A regular file inside a tree."""

    root: Path
    path: str
    """Relative to the root, as the tree spells it."""
    asked: str
    """The same path as the caller spelled it."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> "Tree":
        return Tree(self.root, posixpath.dirname(self.path) or ".")

    def data(self) -> bytes:
        """The content. Raises InputError if it is over SIZE_LIMIT or can't be read."""
        try:
            if (self.root / self.path).stat().st_size > SIZE_LIMIT:
                raise InputError(
                    f"{self.path} is larger than {SIZE_LIMIT // 2**20} MB.",
                    "Check that it is the file that its name says.",
                )
            return (self.root / self.path).read_bytes()
        except PermissionError:
            raise InputError(f"{self.path} can't be read.", "Check its permissions.") from None

    def text(self) -> str:
        return decode(self.data())

    def text_or_nothing(self) -> str:
        """For a file that is only evidence: empty if it is too large or can't be read."""
        try:
            return self.text()
        except InputError:
            return ""

    def malformed(self, problem: str, line: int | None = None) -> InputError:
        """The error to raise when this file breaks its format."""
        place = f"{self.path}, line {line}" if line else self.path
        return InputError(f"{place} is malformed: {problem}", "Correct the file and build again.")


@dataclass(frozen=True)
class Tree:
    """A folder of a source tree. Arguments are relative to it, and results to the root.

    Whatever leads out of the root, by ".." or by a link, does not exist.
    """

    root: Path
    path: str = "."
    _listings: dict[str, list[str]] = field(default_factory=dict, compare=False, repr=False)

    def file(self, path: str) -> File | None:
        found = self._find(path, os.path.isfile)
        return File(self.root, found, self.join(path)) if found else None

    def folder(self, path: str) -> "Tree | None":
        found = self._find(path, os.path.isdir)
        return replace(self, path=found) if found else None

    def files(self, *patterns: str) -> list[File]:
        """The files that match shell patterns, pattern by pattern and then by name."""
        paths = dict.fromkeys(path for pattern in patterns for path in self._glob(pattern))
        return [file for path in paths if (file := self.file(path))]

    def folders(self, *patterns: str) -> list["Tree"]:
        paths = dict.fromkeys(path for pattern in patterns for path in self._glob(pattern))
        return [folder for path in paths if (folder := self.folder(path))]

    def walk(self, skip: Callable[[str, list[str]], bool]) -> Iterator[File]:
        """Every file below, without links or the folders for which skip(name, files) holds."""
        top = os.path.normpath(self.root / self.path)
        for parent, folders, files in os.walk(top):
            if parent != top and skip(os.path.basename(parent), files):
                folders.clear()
                continue
            folders.sort()
            base = os.path.relpath(parent, self.root)
            for name in sorted(files):
                full = os.path.join(parent, name)
                if os.path.isfile(full) and not os.path.islink(full):
                    path = name if base == "." else f"{base}/{name}"
                    yield File(self.root, path, path)

    def join(self, path: str) -> str:
        """A path in this folder, relative to the root."""
        return posixpath.normpath(posixpath.join(self.path, path))

    def relative(self, path: str) -> str:
        """The reverse of `join`."""
        if self.path == ".":
            return path
        return posixpath.relpath(f"/{path}", f"/{self.path}")

    def _find(self, path: str, is_wanted: Callable[[Path], bool]) -> str | None:
        found = "."
        for part in self.join(path).split("/"):
            names = self._list(found)
            if part != "." and part not in names:
                part = next((name for name in names if name.lower() == part.lower()), "")
            if not part:
                return None
            found = posixpath.normpath(f"{found}/{part}")
        return found if self._is_inside(found) and is_wanted(self.root / found) else None

    def _glob(self, pattern: str) -> list[str]:
        paths = ["."]
        for part in posixpath.normpath(pattern).lower().split("/"):
            paths = [
                f"{path}/{name}"
                for path in paths
                for name in self._list(self.join(path))
                if fnmatchcase(name.lower(), part)
            ]
        return paths

    def _list(self, path: str) -> list[str]:
        if path not in self._listings:
            try:
                names = os.listdir(self.root / path) if self._is_inside(path) else []
            except OSError:
                names = []
            self._listings[path] = sorted(names)
        return self._listings[path]

    def _is_inside(self, path: str) -> bool:
        return Path(os.path.realpath(self.root / path)).is_relative_to(os.path.realpath(self.root))

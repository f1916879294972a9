"""Which files of a folder belong to its project."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from forkyard import progress
from forkyard.sources.git import Repository, open_repository
from forkyard.sources.limits import Allowance

_LITTER = frozenset(
    {
        ".bzr",
        ".direnv",
        ".DS_Store",
        ".eggs",
        ".git",
        ".hg",
        ".hypothesis",
        ".ipynb_checkpoints",
        ".mypy_cache",
        ".nox",
        ".pixi",
        ".pytest_cache",
        ".ruff_cache",
        ".svn",
        ".tox",
        "__pycache__",
        "__pypackages__",
        "node_modules",
    }
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history", "bin/activate_this.py")


@dataclass
class Listing:
    """Files and links with their status, empty folders, and the repositories, by relative path.

    A repository's path is "" or ends in a slash. Inner repositories come before outer ones.
    """

    files: dict[str, os.stat_result] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    repositories: dict[str, Repository] = field(default_factory=dict)


class Lister:
    """Lists `root`, leaving out the folders in `own`, which hold forkyard's state."""

    def __init__(self, root: Path, own: set[Path], allowance: Allowance) -> None:
        self._root = root
        self._own = own
        self._allowance = allowance
        self._listing = Listing()
        self._is_litter = cache(self._check_litter)
        self._is_real_folder = cache(self._check_real_folder)

    def plain(self) -> Listing:
        """Everything but environments and tools' caches."""
        self._walk("")
        return self._listing

    def versioned(self, repository: Repository) -> Listing:
        """What `repository`, whose top is `root` or above it, tracks or does not ignore."""
        self._add_versioned(repository, "")
        return self._listing

    def _walk(self, folder: str) -> None:
        names = sorted(os.listdir(self._root / folder))
        if folder and not names:
            self._listing.folders.append(folder)
        for path in (folder + name for name in names):
            if not self._is_litter(path) and self._add(path):
                self._walk(f"{path}/")

    def _add_versioned(self, repository: Repository, folder: str) -> None:
        top = self._root / folder
        tracked = ls_files(repository, top, "--cached")
        untracked = ls_files(repository, top, "--others", "--exclude-standard")
        paths = {folder + path for path in tracked}
        paths.update(folder + path for path in untracked if not self._is_litter(folder + path))
        for path in sorted(paths):
            # Git tracks no folders, so one here is a submodule, or has replaced a file.
            if self._is_real_folder(os.path.dirname(path)) and self._add(path):
                self._add_nested(f"{path}/")
        if repository.work_tree == top:
            self._listing.repositories[folder] = repository

    def _add_nested(self, folder: str) -> None:
        repository = open_repository(self._root / folder)
        if repository and repository.work_tree:
            self._add_versioned(repository, folder)
        elif not os.listdir(self._root / folder):
            self._listing.folders.append(folder)
            progress.warn(f"{folder} is empty. To fill it: git submodule update --init --recursive")

    def _add(self, path: str) -> bool:
        """List `path` if it is a file or a link. Returns whether it is a folder."""
        try:
            status = os.lstat(f"{self._root}/{path}")
        except FileNotFoundError:
            return False
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            self._allowance.spend(status.st_size)
            self._listing.files[path] = status
        return stat.S_ISDIR(status.st_mode)

    def _check_litter(self, path: str) -> bool:
        parent, name = os.path.split(path)
        if name in _LITTER or (parent and self._is_litter(parent)):
            return True
        full = f"{self._root}/{path}"
        return os.path.isdir(full) and (
            Path(full) in self._own
            or any(os.path.exists(f"{full}/{mark}") for mark in _ENVIRONMENT_MARKS)
        )

    def _check_real_folder(self, path: str) -> bool:
        """A tracked folder may have been replaced by a link, which must not be followed."""
        full = self._root / path
        return not path or (
            self._is_real_folder(os.path.dirname(path)) and not full.is_symlink() and full.is_dir()
        )


def ls_files(repository: Repository, folder: Path, *options: str) -> Iterator[str]:
    """The paths that `git ls-files` gives under `folder`, relative to it."""
    prefix = "".join(f"{part}/" for part in folder.relative_to(repository.work_tree or "").parts)
    scope = ["--", f":(literal){prefix}"] if prefix else []
    for record in repository.records("ls-files", "-z", *options, *scope):
        path = record.removeprefix(prefix).rstrip("/")
        # An index is only a file, and a crafted one can name anything.
        if record.startswith(prefix) and not {"", "..", ".git"} & set(path.split("/")):
            yield path

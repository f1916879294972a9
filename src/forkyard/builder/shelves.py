"""Where written recipes are: on the user's disk, or in a stranger's source."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from forkyard.ecosystems.tree import File, Tree
from forkyard.errors import InputError
from forkyard.recipes.written import Place


@dataclass(frozen=True)
class OnDisk:
    """A recipe that the user named, or one that such a recipe extends."""

    path: Path
    folders: tuple[Path, ...]
    """Where names are looked for, after the recipe's own folder."""
    label: str = field(compare=False)

    def text(self) -> str:
        return File(self.path.parent, self.path.name, self.path.name).text()

    def find(self, name: str) -> Place:
        beside = (self.path.parent / os.path.expanduser(each) for each in _spellings(name))
        if path := next(filter(os.path.isfile, beside), None):
            return OnDisk(path.resolve(), self.folders, _label(name))
        return _shelved(name, self.folders, self.label)

    def source(self, written: str) -> str:
        path = self.path.parent / os.path.expanduser(written)
        return os.path.normpath(path) if os.path.exists(path) else written


@dataclass(frozen=True)
class InSource:
    """A project's own recipe, which can't lead to any file outside it but the user's recipes."""

    root: Path
    label: str
    folders: tuple[Path, ...]

    def text(self) -> str:
        return self._file.text()

    def find(self, name: str) -> Place:
        if file := next(filter(None, map(self._file.folder.file, _spellings(name))), None):
            return InSource(self.root, file.path, self.folders)
        if ".." in name:
            raise InputError(
                f"{self.label} extends {name!r}, which is not in the source.",
                f"To let it reach outside, give the path of {self.label}, not of its folder.",
            )
        return _shelved(name, self.folders, self.label)

    def source(self, written: str) -> str:
        raise InputError(
            f"{self.label} is part of a source, and so can't name another.",
            f"Take `source` out, or give the path of {self.label} itself.",
        )

    @property
    def _file(self) -> File:
        return Tree(self.root).files(self.label)[0]


def _spellings(name: str) -> list[str]:
    return [name] if name.endswith(".toml") else [f"{name}.toml", f"recipes/{name}.toml"]


def _label(name: str) -> str:
    return f"{name.removesuffix('.toml')}.toml"


def _shelved(name: str, folders: tuple[Path, ...], asker: str) -> Place:
    is_name = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name)
    paths = (folder / _label(name) for folder in folders if is_name)
    if path := next(filter(os.path.isfile, paths), None):
        return OnDisk(path.resolve(), folders, _label(name))
    raise InputError(
        f"{asker} extends {name!r}, and there is no such recipe.",
        f"Put {_label(name)} beside it, or in {' or '.join(map(str, folders))}.",
    )

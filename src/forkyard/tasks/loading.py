"""Finds the tasks at a path, in whichever format they are."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from forkyard import text
from forkyard.errors import InputError
from forkyard.sources.places import Places
from forkyard.tasks import delulu, entries, harbor, swebench, uniclaw, wildclaw
from forkyard.tasks.predictions import Prediction
from forkyard.tasks.task import Problem, Task

MINED = "tasks.jsonl"
_DEEPEST = 3
_SNIFFED = 2**16
_DATA = ("injection", "workspace", "node_modules")

_Named = TypeVar("_Named", Task, Prediction)


@dataclass(frozen=True)
class Loader:
    """`repos` has clones as OWNER/NAME, and `base` is for formats that name no environment."""

    repos: Path | None = None
    prebuilt: bool = False
    base: str | None = None

    def load(self, path: Path) -> list[Task | Problem]:
        """Raises InputError if there is nothing that might be a task."""
        if self.repos and not self.repos.is_dir():
            raise InputError(f"There is no folder {self.repos}.", "Give one of OWNER/NAME.")
        path = path.expanduser().absolute()
        path = path.parent if path.name == harbor.MANIFEST else path
        if not (found := list(self._at(Path(os.path.normpath(path)), _DEEPEST))):
            raise InputError(
                f"There are no tasks in {path}.",
                "Give SWE-bench records, Harbor folders, or another format in docs/tasks.md.",
            )
        return without_repeats(found)

    def _at(self, path: Path, depth: int) -> Iterator[Task | Problem]:
        if (path / harbor.MANIFEST).is_file():
            yield _tried(partial(harbor.task_of, path, self.repos), str(path), path.name)
        elif (path / MINED).is_file() and (path / MINED).stat().st_size:
            yield from self._records(path / MINED)
        elif path.is_dir():
            for each in sorted(path.iterdir()) if depth else ():
                if not (each.name.startswith(".") or each.name in _DATA):
                    yield from self._at(each, depth - 1)
        elif path.suffix == ".md" and wildclaw.is_task(_start(path)):
            yield _tried(partial(wildclaw.task_of, path, self.base), str(path), path.stem)
        elif path.suffix in (".yaml", ".yml") and uniclaw.is_task(_start(path)):
            yield _tried(partial(uniclaw.task_of, path, self.base), str(path), path.stem)
        elif depth == _DEEPEST and path.suffix not in (".md", ".yaml", ".yml"):
            yield from self._records(path)

    def _records(self, path: Path) -> Iterator[Task | Problem]:
        places = Places(path.parent, self.repos)
        for entry in entries.read(path):
            if isinstance(entry, Problem):
                yield entry
            elif not entry.id:
                yield entry.problem("It has no instance_id.")
            elif "golden_completion" in entry.fields:
                yield _tried(partial(delulu.task_of, entry, places), entry.place, entry.id)
            else:
                read = partial(swebench.task_of, entry, places, prebuilt=self.prebuilt)
                yield _tried(read, entry.place, entry.id)


def without_repeats(found: Iterable[_Named | Problem]) -> list[_Named | Problem]:
    """An id that comes twice is a problem, in the place of the first."""
    kept: dict[object, _Named | Problem] = {}
    for number, each in enumerate(found):
        if first := kept.get(each.id):
            kept[each.id] = Problem(each.place, f"{each.id} is at {first.place} too.", each.id)
        else:
            kept[each.id or number] = each
    return list(kept.values())


def _tried(read: Callable[[], Task], place: str, name: str) -> Task | Problem:
    try:
        return read()
    except InputError as error:
        return Problem(place, f"{error.cause} {error.remedy}".strip(), name)


def _start(path: Path) -> str:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return text.decode(file.read(_SNIFFED))

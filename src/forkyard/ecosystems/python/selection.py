"""A growing set of things to install, in which an earlier choice of version stands."""

from collections.abc import Callable, Iterator

from forkyard.ecosystems.census import is_peripheral
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import EVERY, Declarations, Minor, Needs
from forkyard.recipes.recipe import Reason

Adapter = Callable[[str, bool], str | None]
"""Gives the line to install for a listed one, or None; but never None for a list taken whole."""


class Selection:
    """Requirements, extras of the project, and other packages in its tree."""

    def __init__(self, declared: Declarations, python: Minor, adapt: Adapter) -> None:
        self.requirements: list[str] = []
        self.constraints: list[str] = []
        self.extras: list[str] = []
        self.projects: dict[str, tuple[str, ...]] = {}
        self.expected: list[str] = []
        """What the project's own metadata will bring."""
        self.reasons: list[Reason] = []
        self._declared = declared
        self._python = python
        self._adapt = adapt

    @property
    def names(self) -> set[str]:
        return set(map(lines.name_of, self.requirements + self.expected))

    def expect(self, needs: Needs) -> None:
        """Note dependencies that installing the project brings."""
        self.expected += [line for line in needs.requirements if self._is_for_the_index(line)]
        self._add_projects(needs)
        if needs:
            self._explain("the project's dependencies", needs.source)

    def add(self, needs: Needs, label: str, *, whole: bool = False) -> None:
        """Add a list and those that it includes. With `whole`, none of it is left out as a tool."""
        before = self._size()
        taken = set(map(lines.name_of, self.requirements))
        for part in self._with_included(needs, set()):
            self.constraints += self._adapted(part.constraints, whole=True)
            self._add_projects(part)
            adapted = self._adapted(part.requirements, whole=whole)
            self.requirements += [line for line in adapted if lines.name_of(line) not in taken]
        if self._size() > before:
            self._explain(label, needs.source)

    def pin(self, lock: Needs) -> None:
        if pins := self._adapted(lock.constraints, whole=True):
            self.constraints += pins
            self._explain("the locked versions", lock.source)

    def _with_included(self, needs: Needs, seen: set[int]) -> Iterator[Needs]:
        if id(needs) in seen:
            return
        seen.add(id(needs))
        yield needs
        for name, group in self._declared.groups:
            if name in needs.groups:
                yield from self._with_included(group, seen)
        for name in self._extras_in(needs):
            if not self._take_extra(name):
                yield from self._with_included(self._declared.extras[name], seen)

    def _extras_in(self, needs: Needs) -> list[str]:
        names = list(needs.extras)
        for project in needs.projects:
            names += project.extras if project.path == self._declared.tree.path else ()
        for line in needs.requirements:
            if lines.name_of(line) == self._declared.name and (own := lines.parse(line)):
                names += sorted(map(lines.normalise, own.extras))
        if EVERY in names:
            names = [name for name in names if name != EVERY] + list(self._declared.extras)
        return [name for name in names if self._declared.manifest or name in self._declared.extras]

    def _take_extra(self, name: str) -> bool:
        """Ask the backend for an extra, unless only a part of it is wanted."""
        extra = self._declared.extras.get(name, Needs(""))
        is_unchanged = all(self._adapt(line, False) == line for line in extra.requirements)
        is_plain = is_unchanged and not self._extras_in(extra)
        if not (self._declared.manifest and is_plain):
            return False
        if name not in self.extras:
            self.extras.append(name)
            self.expected += filter(self._is_for_the_index, extra.requirements)
            self._add_projects(extra)
        return True

    def _add_projects(self, needs: Needs) -> None:
        siblings = self._declared.siblings
        paths = {project.path: project.extras for project in needs.projects}
        for line in needs.requirements:
            if lines.name_of(line) in siblings and (sibling := lines.parse(line)):
                paths[siblings[lines.name_of(line)]] = tuple(sorted(sibling.extras))
        for path, extras in paths.items():
            if path != self._declared.tree.path and not is_peripheral(path):
                self.projects.setdefault(path, extras)

    def _is_for_the_index(self, line: str) -> bool:
        name = lines.name_of(line)
        is_local = name == self._declared.name or name in self._declared.siblings
        return not is_local and lines.applies(line, self._python)

    def _adapted(self, listed: list[str], *, whole: bool) -> list[str]:
        adapted = (self._adapt(line, whole) for line in listed if self._is_for_the_index(line))
        return list(filter(None, adapted))

    def _size(self) -> int:
        return len(self.requirements) + len(self.extras) + len(self.projects)

    def _explain(self, choice: str, source: str) -> None:
        if (reason := Reason("dependencies", choice, source)) not in self.reasons:
            self.reasons.append(reason)

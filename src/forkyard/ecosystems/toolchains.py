"""Choosing the version of a compiler or interpreter, and moving to another."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from msgspec.structs import replace

from forkyard.ecosystems import documents, ranges
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.ecosystems.system.foundation import FOUNDATION
from forkyard.ecosystems.tree import Tree
from forkyard.errors import InputError
from forkyard.recipes import edits
from forkyard.recipes.recipe import Apt, Reason, Recipe, Step, Toolchain, Variables

_CI = (".github/workflows/*.y*ml", ".travis.y*ml")
_VERSION_MANAGERS = (".tool-versions", "mise.toml", ".mise.toml", ".sdkmanrc")
_MOST_NODES = 20_000

Signs = Mapping[str, str]
"""Patterns in a failure, each with the series that mends it. One without names its own in the
group `version`, or else only tells the direction."""


@dataclass(frozen=True)
class Choice:
    """A series, and the file that justifies it."""

    series: str
    source: str


@dataclass(frozen=True)
class Tool:
    """A program that conda-forge has in many versions."""

    package: str
    prefix: str
    releases: Mapping[str, date]
    """Its series, oldest first, each with the day from which projects commonly used it."""
    spelling: str
    """A pattern for its name in version managers' files and in CI."""
    version_files: tuple[str, ...] = ()
    nicknames: Mapping[str, str] = field(default_factory=dict)
    """Series by the other names that version files give them."""
    stride: int = 1
    """How many series to move by, where a failure only tells the direction."""
    without: tuple[str, ...] = ()
    debian: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The series to take from Debian instead, where its libraries fit, with the packages."""

    def choose(self, project: Project, needs: Choice | None = None, *, ci: bool = True) -> Choice:
        """What the project pins, else the newest that its CI tests, else that of its day.

        `needs` holds a range in place of a series. The choice is the nearest within it.
        """
        choice = self.pinned(project.tree) or (self._tested(project) if ci else None)
        choice = choice or Choice(self.current(project.date.date()), "its date")
        if not needs or ranges.allows(needs.series, choice.series):
            return choice
        wanted = ranges.parse(choice.series)
        known = dict.fromkeys((*self.releases, self.series(needs.series) or choice.series))
        allowed = [each for each in known if ranges.allows(needs.series, each)]
        earlier = [each for each in allowed if ranges.parse(each) < wanted]
        nearest = earlier[-1:] or allowed or [self.series(needs.series) or choice.series]
        return Choice(nearest[0], needs.source)

    def add(
        self,
        draft: Draft,
        choice: Choice,
        variables: Mapping[str, str],
        beside: Mapping[str, str] | None = None,
    ) -> None:
        """Put it in a draft, with the variables that it needs, and other packages by series."""
        draft.tools.append(self._step(choice.series, beside or {}))
        draft.tools.append(Variables(dict(variables), path=(f"{self.prefix}/bin",)))
        draft.reasons.append(Reason(self.package, choice.series, choice.source))

    def current(self, day: date) -> str:
        """The series of a day. Older projects get the oldest."""
        released = [series for series, since in self.releases.items() if since <= day]
        return released[-1] if released else next(iter(self.releases))

    def series(self, text: str, *, at_most: bool = False) -> str | None:
        """The series of the version in a text, or else the next, or the one before."""
        depth = len(ranges.parse(next(iter(self.releases))))
        version = ranges.parse(text)
        if depth == 1 and version[:1] == (1,):
            version = version[1:]  # Java 8 is also 1.8.
        if len(version) < depth:
            return None
        if at_most:
            earlier = [each for each in self.releases if ranges.parse(each) <= version[:depth]]
            return earlier[-1] if earlier else next(iter(self.releases))
        later = (each for each in self.releases if ranges.parse(each) >= version[:depth])
        return next(later, ".".join(map(str, version[:depth])))

    def pinned(self, folder: Tree) -> Choice | None:
        """What a version manager's file asks for, in the folder or at the root."""
        for tree in (folder, Tree(folder.root)):
            for file in tree.files(*self.version_files, *_VERSION_MANAGERS):
                text = re.sub(r"#.*", "", file.text_or_nothing())
                if file.name.lower() in _VERSION_MANAGERS:
                    text = "".join(re.findall(rf"(?m)^\s*(?:{self.spelling})\b(.*)", text)[:1])
                if series := self.nicknames.get(text.strip().lower()) or self.series(text):
                    return Choice(series, file.path)
        return None

    def too_old(self, failure: Failure, signs: Signs) -> Changes:
        """The recipe with a later series, for each sign that calls for one."""
        return self._moves(failure, signs, +1)

    def too_new(self, failure: Failure, signs: Signs) -> Changes:
        """The same with an earlier one."""
        return self._moves(failure, signs, -1)

    def series_in(self, recipe: Recipe) -> str | None:
        """None if the recipe doesn't install it."""
        return next((each.choice for each in recipe.reasons if each.subject == self.package), None)

    def moved(self, recipe: Recipe, series: str) -> Recipe:
        """The recipe with another series."""
        if series == self.series_in(recipe):
            return recipe
        own = (s for s in recipe.steps if isinstance(s, Toolchain) and s.prefix == self.prefix)
        if (old := next(own, None)) is None:
            recipe = edits.replacing(recipe, FOUNDATION, FOUNDATION, self._step(series, {}))
        elif series in self.debian:
            recipe = edits.replacing(recipe, old, self._step(series, {}))
        else:
            recipe = edits.replacing(
                recipe, old, replace(old, near=old.near | {self.package: series})
            )
        reasons = tuple(
            Reason(self.package, series, "a repair") if each.subject == self.package else each
            for each in recipe.reasons
        )
        return replace(recipe, reasons=reasons)

    def _step(self, series: str, beside: Mapping[str, str]) -> Step:
        if series in self.debian:
            return Apt(self.debian[series])
        return Toolchain(self.prefix, near={self.package: series, **beside}, without=self.without)

    def _moves(self, failure: Failure, signs: Signs, direction: int) -> Changes:
        present = ranges.parse(self.series_in(failure.recipe) or "")
        if not present or (failure.is_verified and not failure.step):
            return

        def is_beyond(series: str) -> bool:
            version = ranges.parse(series)
            return version > present if direction > 0 else version < present

        beyond = [series for series in self.releases if is_beyond(series)][::direction]
        for pattern, remedy in signs.items():
            if found := list(re.finditer(pattern, failure.text, re.MULTILINE)):
                sign = max(found, key=lambda m: ranges.parse(m.groupdict().get("version") or ""))
                named = remedy or sign.groupdict().get("version")
                series = self.series(named) if named else (beyond[: self.stride] or [""])[-1]
                if series and is_beyond(series):
                    yield sign[0], self.moved(failure.recipe, series)

    def _tested(self, project: Project) -> Choice | None:
        key = re.compile(rf"(?:{self.spelling})(?:[-_]?versions?)?", re.IGNORECASE)
        found = []
        for file in Tree(project.tree.root).files(*_CI):
            with suppress(InputError):
                if key.search(text := file.text()) and re.search("test|check|verify", text):
                    named = (v for v in _values(documents.yaml(file), key) if "-ea" not in v)
                    tested = (self.series(version, at_most=True) for version in named)
                    found += [Choice(series, file.path) for series in tested if series]
        return max(found, key=lambda choice: ranges.parse(choice.series), default=None)


def _values(document: object, key: re.Pattern[str]) -> Iterator[str]:
    """The strings under keys that match, at any depth."""
    queue = [document]
    for _, node in zip(range(_MOST_NODES), queue, strict=False):  # Aliases can multiply nodes.
        if isinstance(node, dict):
            for name, value in documents.table(node).items():
                yield from documents.strings(value) if key.fullmatch(name) else ()
            queue += node.values()
        elif isinstance(node, list):
            queue += node


def schedule(names: Iterable[str], first: date, days: float) -> dict[str, date]:
    """Releases that come at a fixed interval."""
    start = first.toordinal()
    return {name: date.fromordinal(start + round(n * days)) for n, name in enumerate(names)}

"""From the ids that a record lists to ours.

SWE-bench took its ids from consoles. So pytest's may be cut at a space, unittest's are "name
(class)" or a docstring's first line, and some are bare names. Any other id is taken as it is.
"""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forkyard.ecosystems.python import pytest_command
from forkyard.recipes.recipe import Suite

_PROGRESS = re.compile(r"\[ *(\d+%])?")
_PYTEST = re.compile(r"(\S+?\.py)::")
_REPEAT = re.compile(r"(?<=\d)_(?=\d+]$)")
"""From pytest 8 on, this parts a repeated id from its number."""
_UNITTEST = re.compile(r"(\w+) \((\w+(?:\.\w+)+)\)")
_BARE = re.compile(r"test\w*")
_PYTHONS = ("pytest", "unittest")
_DEFAULT = "python -m pytest"


def real(listed: Iterable[str]) -> list[str]:
    """Without pytest's marks of progress, which were once mistaken for tests."""
    return [name for name in listed if not _PROGRESS.fullmatch(name)]


def is_nested(name: str, exists: Callable[[str], bool]) -> bool:
    """Whether it came from the output of a pytest that a test ran, on a scratch file."""
    found = _PYTEST.match(name)
    return bool(found and "/" not in found[1] and not exists(found[1]))


def is_lasting(name: str) -> bool:
    """An id that has its test's line changes with any edit above that."""
    return not re.search(r" \(line \d+\)", name)


@dataclass(frozen=True)
class Spelling:
    """`sources` has the text of the hidden Python tests, and `is_python` says if the suite is."""

    sources: Mapping[str, str]
    titles: Mapping[str, Sequence[tuple[str, str]]]
    """By the first line of its docstring, each test's path and name."""
    is_python: bool

    @classmethod
    def of(
        cls, suite: Suite | None, paths: Iterable[str], read: Callable[[str], str]
    ) -> "Spelling":
        """`paths` are those of the hidden tests."""
        sources = {path: read(path) for path in paths if path.endswith(".py")}
        titles: dict[str, list[tuple[str, str]]] = {}
        for path, source in sources.items():
            for title, name in _titles(source):
                titles.setdefault(title, []).append((path, name))
        is_python = bool(sources) or any(
            p.runner in _PYTHONS for p in (suite.parts if suite else ())
        )
        return cls(sources, titles, is_python)

    def selectors(self, name: str) -> list[str]:
        """What to run, so that the test that a listed id means is among it."""
        if _PYTEST.match(name):
            return [name.partition("[")[0].replace("::()", "")]
        if dotted := self._dotted(name):
            return [dotted]
        if name in self.titles:
            return [path for path, _ in self.titles[name]]
        if _BARE.fullmatch(name):
            own = re.compile(rf"(?m)^def {name}\(").search
            functions = [f"{path}::{name}" for path, source in self.sources.items() if own(source)]
            return functions or list(self.sources) or [name]
        return [name]

    def meant(self, name: str, ids: Mapping[str, object]) -> list[str]:
        """Those of our ids that a listed one stands for."""
        if exact := [each for each in (name, self._dotted(name)) if each in ids]:
            return exact[:1]
        if _PYTEST.match(name):
            start, plain = self.selectors(name)[0], name.replace("::()", "")
            spellings = {plain, _REPEAT.sub("", plain)}
            near = (each for each in ids if each.startswith(start))
            return [each for each in near if spellings & _as_printed(each)]
        bare = [name] if _BARE.fullmatch(name) else [n for _, n in self.titles.get(name, ())]
        endings = tuple(separator + each for each in bare for separator in (".", "::"))
        return [each for each in ids if each.endswith(endings)]

    def suite(self, own: Suite | None, listed: Sequence[str]) -> Suite | None:
        """The project's suite; or, for Python's tests, a command for just their files."""
        selectors = [each for name in listed for each in self.selectors(name)]
        files = dict.fromkeys(each.partition("::")[0] for each in selectors)
        parts = own.parts if own else []
        ours = next((p for p in parts if p.command.startswith(_DEFAULT)), None)
        if all(path.endswith(".py") for path in files) and any("::" in s for s in selectors):
            if not ours and any(part.runner == "command" for part in parts):
                return own
            ours = ours or Suite("pytest", _DEFAULT, user=own.user if own else None)
            return replace(ours, command=pytest_command.narrowed(ours.command, files))
        modules = {dotted.rsplit(".", 2)[0] for name in listed if (dotted := self._dotted(name))}
        if own and modules and own.command.endswith(("runtests.py", "manage.py test")):
            return replace(own, command=" ".join((own.command, *sorted(modules))))
        return own

    def _dotted(self, name: str) -> str:
        if not (self.is_python and (found := _UNITTEST.match(name))):
            return ""
        return f"{found[2].removesuffix(f'.{found[1]}')}.{found[1]}"


def _as_printed(name: str) -> set[str]:
    """The ways in which SWE-bench's parsers have read an id."""
    cut = name.split()[0]
    return {name, cut, *(re.sub(r"\[/(?!/)[^*]*/(?=[^/*]*]$)", "[/", each) for each in (name, cut))}


def _titles(source: str) -> Iterator[tuple[str, str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _BARE.fullmatch(node.name):
            for line in (ast.get_docstring(node) or "").splitlines()[:1]:
                yield line.strip(), node.name

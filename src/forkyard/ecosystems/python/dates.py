"""The packages that can't resolve as of the project's own date, and their dates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from forkyard.ecosystems.python import backends, lines
from forkyard.ecosystems.python.declarations import Minor
from forkyard.ecosystems.python.interpreter import LEGACY, supported_from
from forkyard.recipes.recipe import Reason

_PYTEST_AND_ITS_NEEDS = """
    pytest py pluggy attrs packaging pyparsing iniconfig toml tomli exceptiongroup pygments six
    more-itertools wcwidth importlib-metadata zipp typing-extensions coverage execnet
"""
_TIED_TO_THE_INTERPRETER = ("cffi", "cython")
_PYTEST_DROPS_ATOMICWRITES = datetime(2019, 11, 21, tzinfo=UTC)
_ATOMICWRITES_RESTORED = datetime(2022, 7, 10, tzinfo=UTC)


@dataclass
class Dates:
    """Exceptions to one date. None is earlier than it."""

    as_of: datetime
    python: Minor
    later: dict[str, datetime] = field(default_factory=dict)
    reasons: list[Reason] = field(default_factory=list)

    def allow_setuptools(self, source: str, *, editable: bool) -> None:
        """Let the project, and dependencies that come as source, be built at all."""
        needed = backends.EDITABLE_SETUPTOOLS if editable else backends.FIRST_SETUPTOOLS
        date = max(needed, supported_from(self.python))
        purpose = "for an editable install" if date == backends.EDITABLE_SETUPTOOLS else "to build"
        self._allow(["setuptools", "wheel"], date, f"setuptools and wheel {{}}, {purpose}", source)

    def allow_tools(self, source: str, names: Iterable[str]) -> None:
        """Let build and test tools be ones that run on an interpreter newer than the project."""
        tools = [*_PYTEST_AND_ITS_NEEDS.split(), *_TIED_TO_THE_INTERPRETER, *names]
        choice = f"build and test tools {{}}, to run on Python {lines.dotted(self.python)}"
        self._allow(tools, supported_from(self.python), choice, source)

    def allow_old_pytest(self, requirements: Iterable[str]) -> None:
        """Without this the resolver doesn't fail, but falls back to a pytest of early 2018."""
        pytest = " ".join(line for line in requirements if lines.name_of(line) == "pytest")
        is_early = self.python == LEGACY or self.as_of < _PYTEST_DROPS_ATOMICWRITES
        if pytest and (is_early or re.search(r"(<|[=~]=)=?[2-6]", pytest)):
            choice = "atomicwrites {}, when its deleted releases were restored"
            self._allow(["atomicwrites"], _ATOMICWRITES_RESTORED, choice, "default")

    def _allow(self, names: Iterable[str], date: datetime, choice: str, source: str) -> None:
        if date > self.as_of:
            self.later |= {name: max(date, self.later.get(name, date)) for name in names}
            self.reasons.append(Reason("date", choice.format(f"as of {date:%Y-%m-%d}"), source))

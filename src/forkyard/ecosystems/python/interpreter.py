"""Choosing the version of Python."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from forkyard.ecosystems.python import catalogue, lines
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Fact, Minor
from forkyard.ecosystems.python.dependencies import is_for_tests
from forkyard.errors import InputError
from forkyard.recipes.recipe import Reason

LEGACY = (2, 7)

_IRREGULAR_RELEASES = {
    LEGACY: datetime(2010, 7, 3, tzinfo=UTC),
    (3, 6): datetime(2016, 12, 23, tzinfo=UTC),
    (3, 7): datetime(2018, 6, 27, tzinfo=UTC),
}
_UNTIL_TOOLS_WORK = timedelta(days=120)
_UNTIL_WHEELS_ABOUND = timedelta(days=270)
_LIFETIME = timedelta(days=6 * 365)
_PATCHES = range(50)


@dataclass(frozen=True)
class Interpreter:
    version: Minor
    reason: Reason
    patches: range = _PATCHES

    @property
    def package(self) -> str:
        """The conda package."""
        name = lines.dotted(self.version)
        if self.patches[-1] == _PATCHES[-1]:
            return f"python {name}.*"
        return f"python >={name}.{self.patches[0]},<={name}.{self.patches[-1]}"


def released(version: Minor) -> datetime:
    """Since 3.8 there has been a release every October."""
    return _IRREGULAR_RELEASES.get(version) or datetime(2011 + version[1], 10, 15, tzinfo=UTC)


def supported_from(version: Minor) -> datetime:
    """When build and test tools had caught up with a version."""
    return released(version) + _UNTIL_TOOLS_WORK


def requested(text: str, declared: Declarations) -> Interpreter:
    """The version that the user named. Raises InputError if it can't be had or can't work."""
    match = re.fullmatch(r"(?:python ?)?(\d)\.(\d{1,2})(?:\.(\d{1,2}))?", text.strip().lower())
    if match is None or (version := (int(match[1]), int(match[2]))) not in (LEGACY, *available()):
        newest = lines.dotted(available()[-1])
        raise InputError(
            f"There is no Python {text!r} to install.",
            f"Give --python a version from 3.6 to {newest}, or 2.7.",
        )
    for fact in declared.required_python[:1] if declared.manifest else []:
        if not _patches(version, [fact]):
            raise InputError(
                f"{fact.source} requires Python {fact.value}, which rules out {text}.",
                "Give --python a version in that range, or leave it out.",
            )
    patches = range(int(match[3]), int(match[3]) + 1) if match[3] else _PATCHES
    return Interpreter(version, Reason("python", text, "--python"), patches)


def choose(declared: Declarations, code: Code, date: datetime) -> Interpreter:
    """The version that the project's developers most likely used on that date."""
    required = _satisfiable(declared.required_python)
    version, source = _choose(declared, code, date, required)
    patches = _patches(version, required) or _PATCHES
    return Interpreter(version, Reason("python", lines.dotted(version), source), patches)


def legacy_alternative(declared: Declarations, chosen: Interpreter) -> Interpreter | None:
    """2.7, for a project that lists it and none of the versions of Python 3 that are on offer."""
    tested = _versions(declared.tested_python)
    if chosen.version == LEGACY or LEGACY not in tested or max(tested) >= (3, 6):
        return None
    return Interpreter(LEGACY, Reason("python", "2.7", tested[LEGACY]))


def _choose(
    declared: Declarations, code: Code, date: datetime, required: list[Fact]
) -> tuple[Minor, str]:
    allowed = [version for version in available() if _patches(version, required)]
    if not allowed:
        return LEGACY, required[0].source
    for version, source in _versions(declared.pinned_python).items():
        if version in (LEGACY, *allowed) and _patches(version, required):
            return version, source
    if _patches(LEGACY, required) and (evidence := _only_python_2(declared, code)):
        return LEGACY, evidence
    usable = [version for version in allowed if supported_from(version) <= date] or allowed[:1]
    version, listing = _likeliest(usable, _versions(declared.tested_python), date)
    source = listing or (required[0].source if required else "default")
    for older in reversed([v for v in usable if v <= version]):
        if (pin := _outdated_pin(declared, older)) is None:
            return older, source
        source = pin
    return usable[0], source


def _likeliest(
    usable: list[Minor], tested: dict[Minor, str], date: datetime
) -> tuple[Minor, str | None]:
    if newest := max((version for version in tested if version <= usable[-1]), default=None):
        # A list that stops at a long-dead version has only been forgotten.
        alive = (v for v in usable if v >= newest and released(v) + _LIFETIME > date)
        return next(alive, usable[-1]), tested[newest]
    settled = [version for version in usable if released(version) + _UNTIL_WHEELS_ABOUND <= date]
    return (settled or usable[:1])[-1], None


def _outdated_pin(declared: Declarations, python: Minor) -> str | None:
    """A file that holds a package back from before this interpreter's time."""
    named = [
        needs for name, needs in [*declared.extras.items(), *declared.groups] if is_for_tests(name)
    ]
    for needs in declared.dependencies + declared.environments + declared.locks + named:
        if any(catalogue.predates(line, python) for line in needs.requirements + needs.constraints):
            return needs.source
    return None


def _only_python_2(declared: Declarations, code: Code) -> str | None:
    listed = declared.tested_python
    if any(fact.value.startswith("3") for fact in listed):
        return None
    if listed:
        return listed[0].source
    return code.python_2_file.path if code.python_2_file else None


def available() -> list[Minor]:
    now = datetime.now(UTC)
    return [(3, minor) for minor in range(6, 100) if released((3, minor)) <= now]


def _versions(facts: list[Fact]) -> dict[Minor, str]:
    versions: dict[Minor, str] = {}
    for fact in facts:
        if version := lines.minor(fact.value):
            versions.setdefault(version, fact.source)
    return versions


def _satisfiable(facts: list[Fact]) -> list[Fact]:
    """The requirements, less those that contradict earlier ones or that nothing on offer meets."""
    kept: list[Fact] = []
    for fact in facts:
        is_new = all(fact.value != other.value for other in kept)
        if is_new and any(_patches(v, [*kept, fact]) for v in (*available(), LEGACY)):
            kept.append(fact)
    return kept


def _patches(version: Minor, required: list[Fact]) -> range:
    """The patch releases of a version that meet the requirements."""
    specifiers = SpecifierSet()
    for fact in required:
        specifiers &= _specifiers(fact.value)
    releases = [f"{lines.dotted(version)}.{patch}" for patch in _PATCHES]
    if specifiers.contains(releases[-1]):
        return _PATCHES
    met = [patch for patch in _PATCHES[:25] if specifiers.contains(releases[patch])]
    return range(met[0], met[-1] + 1) if met else range(0)


def _specifiers(text: str) -> SpecifierSet:
    """Read a specifier as its author meant it, forgiving ">=3.6.*" and a bare "3.8"."""
    text = re.sub(r"([<>~]=?\s*[\d.]+?)\.?\*", r"\1", text.strip("'\" "))
    text = re.sub(r"^(\d\.\d+)$", r"==\1.*", text)
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return SpecifierSet()

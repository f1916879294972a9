"""Requirement lines, and the names and versions in them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from forkyard.ecosystems.python.declarations import Minor

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*(?=$|[\s\[<>=!~;@(])")


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_of(line: str) -> str:
    """The normalised name that a line requires; the line itself if it is a bare URL."""
    match = _NAME.match(line)
    return normalise(match[0]) if match else line


@lru_cache(maxsize=4096)
def parse(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def clean(lines: Iterable[str]) -> list[str]:
    """The valid lines in a standard spelling, without comments or credentials."""
    parsed = (parse(re.sub(r"(^|\s)#.*", "", line).strip()) for line in lines)
    return [without_credentials(str(requirement)) for requirement in parsed if requirement]


def without_credentials(line: str) -> str:
    return re.sub(r"(?<=://)(?!git@)[^/\s]*@", "", line)


def loosen(line: str) -> str:
    """The same requirement, for any version."""
    requirement = parse(line)
    if requirement is None or requirement.url:
        return line
    return compose(requirement.name, extras=requirement.extras, marker=requirement.marker)


def without_extras(line: str) -> str:
    return re.sub(r"^([\w.-]+)\[[^\]]*\]", r"\1", line)


def merged(listed: Iterable[str]) -> tuple[str, ...]:
    """One line for each package, since the pip of Python 2.7 refuses a second."""
    by_name: dict[str, str] = {}
    for line in listed:
        earlier = by_name.setdefault(name_of(line), line)
        if earlier != line and (one := parse(earlier)) and (other := parse(line)):
            url = one.url or other.url
            version = f" @ {url}" if url else str(one.specifier & other.specifier)
            by_name[name_of(line)] = compose(one.name, version, one.extras | other.extras)
    return tuple(by_name.values())


def stops_before(line: str, version: str) -> bool:
    """Whether a requirement admits neither this version nor any later one."""
    requirement = parse(line)
    if requirement is None or requirement.specifier.contains(version):
        return False
    ceilings = [s.version for s in requirement.specifier if s.operator in ("<", "<=", "==", "~=")]
    return any(Version(ceiling.removesuffix(".*")) <= Version(version) for ceiling in ceilings)


def compose(
    name: str, specifier: str = "", extras: Iterable[str] = (), marker: object = None
) -> str:
    listed = ",".join(sorted(extras))
    line = f"{name}[{listed}]{specifier}" if listed else f"{name}{specifier}"
    # A URL would swallow a semicolon that followed it directly.
    separator = " ; " if "@" in line else "; "
    return f"{line}{separator}{marker}" if marker else line


def applies(line: str, python: Minor) -> bool:
    """Whether a line's marker holds for this CPython on Linux."""
    requirement = parse(line) if ";" in line else None
    if requirement is None or requirement.marker is None:
        return True
    versions = {"python_version": dotted(python), "python_full_version": f"{dotted(python)}.99"}
    try:
        return requirement.marker.evaluate(versions)
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError):
        return True


def minor(text: str) -> Minor | None:
    """The CPython version in "3.8", "3.8.2", "python3.8", "py38" and the like."""
    match = re.match(r"(?:c?python|py)?[-@ ]?([23])\.?(\d\d?)(?!\d)", text.strip().lower())
    return (int(match[1]), int(match[2])) if match else None


def dotted(python: Minor) -> str:
    return f"{python[0]}.{python[1]}"

"""Rules that turn an installer's complaint into a changed recipe.

A rule takes the step that failed and its log. It returns the evidence that it acted on and the
steps to run instead, or None.
"""

import functools
import re
from datetime import datetime, timedelta

from msgspec.structs import replace

from forkyard.ecosystems.python import backends, interpreter, lines, steps
from forkyard.ecosystems.python.declarations import Minor
from forkyard.recipes import edits
from forkyard.recipes.recipe import PythonPackages, Step

Change = tuple[str, list[Step]] | None

_YEAR = timedelta(days=365)
_FILTERED = re.compile(r"`([\w.-]+)` was filtered by .{0,250}? published at (\S+Z)")
_PIP_FOUND_NONE = re.compile(r"No matching distribution found for ([\w.-]+)")
_UNBUILDABLE = re.compile(
    r"Failed to (?:download and )?build `([\w.-]+)==\S+`|Failed building wheel for ([\w.-]+)"
)
_UNRESOLVABLE = re.compile(r"No solution found|No matching distribution|Double requirement")
_NOT_EDITABLE = re.compile(r"has no attribute '\w*build_editable'|build_editable|editable_wheel")
_NOTHING_TO_PACKAGE = re.compile(
    r"Multiple top-level \w+ discovered|Unable to determine which files to ship"
    r"|No file/folder found for (package|module)|Expected a Python module at"
    r"|Readme path \S+ does not exist"
)
_NO_VERSION = re.compile(
    r"unable to detect version|Versioning for this project requires|Cannot find the version from"
    r"|Unable to detect version control system|This does not appear to be a Git project"
)
_NOT_FOR_THIS_SYSTEM = re.compile(
    r"([\w.-]+) was not found in the package registry"
    r"|Wheels are available for `([\w.-]+)` \S+ on the following platforms?: `(?:win|macos)\S*"
)
_NO_USABLE_FILE = re.compile(
    r"there is no version of ([\w.-]+)==\S+"
    r"|([\w.-]+)==\S+ has no wheels with a matching Python \w+ tag"
)


def absent_at_date(step: PythonPackages, log: str) -> Change:
    """A package has no suitable release by the date, as when its old ones were uploaded again."""
    for name, upload in _FILTERED.findall(log):
        if lack := re.search(
            rf"no versions? of {name}(?![\w-])\S*|only {name}[<=]\S+ is avail\w+", log
        ):
            date = datetime.fromisoformat(upload) + timedelta(seconds=1)
            if lack[0].startswith("only") and name not in step.later:
                date = min(date, step.as_of + _YEAR)
            return lack[0], [_postponed(step, name, date)]
    if (lack := _PIP_FOUND_NONE.search(log)) and lines.normalise(lack[1]) not in step.later:
        return lack[0], [_postponed(step, lines.normalise(lack[1]), step.as_of + 10 * _YEAR)]
    return None


def not_on_the_index(step: PythonPackages, log: str) -> Change:
    """A frozen list names packages that only another system or another installer has."""
    for lack in _NOT_FOR_THIS_SYSTEM.finditer(log):
        name = lines.normalise(lack[1] or lack[2])
        if name in map(lines.name_of, step.requirements):
            kept = tuple(line for line in step.requirements if lines.name_of(line) != name)
            return lack[0], [replace(step, requirements=kept)]
    return None


def older_than_python(step: PythonPackages, log: str) -> Change:
    """A dependency from before the interpreter's time doesn't compile for it."""
    date = interpreter.supported_from(_python(step))
    if (failure := _UNBUILDABLE.search(log)) and date > step.as_of:
        name = lines.normalise(failure[1] or failure[2])
        return failure[0], [_postponed(_unpinned(step, name), name, date + _YEAR / 2)]
    return None


def unusable_pins(step: PythonPackages, log: str) -> Change:
    """A lock is out of step with its manifest, or pins a release that can't be installed here."""
    if failure := _UNBUILDABLE.search(log):
        return failure[0], [_unpinned(step, lines.normalise(failure[1] or failure[2]))]
    if (failure := _UNRESOLVABLE.search(log)) and step.constraints:
        return failure[0], [replace(step, constraints=())]
    if lack := _NO_USABLE_FILE.search(log):
        return lack[0], [_unpinned(step, lack[1] or lack[2])]
    return None


def missing_pkg_resources(step: PythonPackages, log: str) -> Change:
    """A setup.py imports what the newest setuptools has dropped."""
    if failure := re.search(r"No module named 'pkg_resources'", log):
        earlier = {"setuptools": backends.LAST_LENIENT_SETUPTOOLS}
        return failure[0], [replace(step, later=step.later | earlier)]
    return None


def nothing_to_package(step: PythonPackages, log: str) -> Change:
    """An application uses a package's manifest only to list its dependencies."""
    failure = _NOTHING_TO_PACKAGE.search(log)
    if failure is None or len(step.projects) != 1:
        return None
    bare = replace(step, projects=(), requirements=step.requirements + step.expected, expected=())
    folder = step.projects[0].path
    return failure[0], [bare, steps.importable(_python(step), [folder, f"{folder}/src"])]


def unknown_version(step: PythonPackages, log: str) -> Change:
    """The backend takes the version from git, and the source came without its history."""
    if failure := _NO_VERSION.search(log):
        projects = tuple(replace(project, version="0.0.0") for project in step.projects)
        return failure[0], [replace(step, projects=projects)]
    return None


def no_editable_install(step: PythonPackages, log: str) -> Change:
    """The backend can't make an editable install, or setup.py needs the setuptools of its day."""
    failure = _NOT_EDITABLE.search(log)
    if failure is None or all(project.link == "wheel" for project in step.projects):
        return None
    floor = max(backends.FIRST_SETUPTOOLS, interpreter.supported_from(_python(step)), step.as_of)
    later = {k: floor if v == backends.EDITABLE_SETUPTOOLS else v for k, v in step.later.items()}
    projects = tuple(replace(project, link="wheel") for project in step.projects)
    return failure[0], [replace(step, projects=projects, later=later)]


def _rule(rule):
    @functools.wraps(rule)
    def adapted(failure):
        if isinstance(failure.step, PythonPackages) and (
            change := rule(failure.step, " ".join(failure.log.split()))
        ):
            yield change[0], edits.replacing(failure.recipe, failure.step, *change[1])

    return adapted


RULES = tuple(
    map(
        _rule,
        (
            absent_at_date,
            not_on_the_index,
            missing_pkg_resources,
            older_than_python,
            unusable_pins,
            nothing_to_package,
            unknown_version,
            no_editable_install,
        ),
    )
)


def _python(step: PythonPackages) -> Minor:
    major, minor = step.python.split(".")[:2]
    return int(major), int(minor)


def _postponed(step: PythonPackages, name: str, date: datetime) -> PythonPackages:
    return replace(step, later=step.later | {name: max(date, step.later.get(name, date))})


def _unpinned(step: PythonPackages, name: str) -> PythonPackages:
    return replace(
        step,
        requirements=tuple(
            lines.loosen(r) if lines.name_of(r) == name else r for r in step.requirements
        ),
        constraints=tuple(line for line in step.constraints if lines.name_of(line) != name),
    )

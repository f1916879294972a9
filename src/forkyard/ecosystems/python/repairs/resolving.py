"""Rules for requirements that can't be resolved."""

import re
from datetime import datetime, timedelta
from functools import reduce

from msgspec.structs import replace

from forkyard.ecosystems.python import catalogue, lines
from forkyard.ecosystems.python.repairs.case import Case, StepChanges, installing
from forkyard.ecosystems.python.repairs.easing import dropped, postponed, substituted, unpinned
from forkyard.recipes.recipe import PythonPackages

_YEAR = timedelta(days=365)
_FILTERED = re.compile(r"`([\w.-]+)` was filtered by .{0,250}? published at (\S+Z)")
_PIP_FOUND_NONE = re.compile(r"No matching distribution found for ([\w.-]+)")
_UNRESOLVABLE = re.compile(
    r"No solution found.{0,1500}|No matching distribution.{0,200}|Double requirement.{0,200}"
    r"|Requirements contain conflicting URLs.{0,200}"
)
_NOT_FOR_THIS_SYSTEM = re.compile(
    r"(?<!\S)([\w.-]+)(?:\[\S*\])? was not found in the package registry"
    r"|Wheels are available for `([\w.-]+)` \S+ on the following platforms?: `(?:win|macos)\S*"
    r"|Failed to (?:download and )?build `(pyobjc[\w-]*|py(?:pi)?win\w+|win[\w-]+|appscript)==\S+`"
)
_NO_USABLE_FILE = re.compile(
    r"there is no version of ([\w.-]+)(?:\[\S*\])?==\S+"
    r"|(?<!\S)([\w.-]+)==\S+ has no (?:wheels with a matching [\w ]+ tag|usable wheels)"
)
_YANKED = re.compile(r"(?<!\S)([\w.-]+)(?:\[\S*\])?==(\S+) was yanked")
_FROM_A_URL = re.compile(
    r"Failed to (?:download and build|download|read) `([\w.-]+) @ (?!file:///testbed`)\S+`"
)
_WHEEL_VERSION = re.compile(r"/\w+-(\d[\d.]*)(?:%2B|[+-])[^/]*\.whl")
NEEDS_OTHER_PYTHON = re.compile(r"current Python version \S+ does not satisfy Python(\S+)")


@installing
def yanked_release(case: Case, step: PythonPackages) -> StepChanges:
    """The release that was current has been withdrawn since. An exact pin still gets it."""
    for lack in _YANKED.finditer(case.complaint):
        yield lack[0], [replace(step, requirements=(*step.requirements, f"{lack[1]}=={lack[2]}"))]


@installing
def absent_at_date(case: Case, step: PythonPackages) -> StepChanges:
    """A package has no suitable release by the date, as when its old ones were uploaded again."""
    log = case.complaint
    for name, upload in _FILTERED.findall(log):
        if lack := re.search(
            rf"no versions? of {name}(?![\w-])\S*|only {name}[<=]\S+ is avail\w+", log
        ):
            date = datetime.fromisoformat(upload) + timedelta(seconds=1)
            if lack[0].startswith("only") and name not in step.later:
                date = min(date, step.as_of + _YEAR)
            yield lack[0], [postponed(step, name, date)]
    if (lack := _PIP_FOUND_NONE.search(log)) and lines.normalise(lack[1]) not in step.later:
        yield lack[0], [postponed(step, lines.normalise(lack[1]), step.as_of + 10 * _YEAR)]


@installing
def not_for_this_system(case: Case, step: PythonPackages) -> StepChanges:
    """A list names a package that only another system or another installer has."""
    if lack := _NOT_FOR_THIS_SYSTEM.search(case.complaint):
        name = lines.normalise(lack[1] or lack[2] or lack[3])
        # A list frozen on a Mac holds a hundred of these.
        kin = [n for n in map(lines.name_of, step.requirements) if n[:6] == name[:6] == "pyobjc"]
        yield lack[0], [reduce(dropped, dict.fromkeys([name, *kin]), step)]


@installing
def unreachable_url(case: Case, step: PythonPackages) -> StepChanges:
    """A requirement's repository or file can't be had. If tests need its module, they will say."""
    if lack := _FROM_A_URL.search(case.complaint):
        name = lines.normalise(lack[1])
        if catalogue.is_well_known(name):  # Under any other name, the index may have a stranger's.
            release = _WHEEL_VERSION.search(lack[0])
            yield lack[0], [substituted(step, name, f"=={release[1]}" if release else "")]
        yield lack[0], [dropped(step, name)]
    elif lack := re.search(r"Git operation failed|Distribution not found at: \S+", case.complaint):
        kept = tuple(line for line in step.requirements if "://" not in line)
        yield lack[0], [replace(step, requirements=kept)]


@installing
def unusable_pin(case: Case, step: PythonPackages) -> StepChanges:
    """A pinned release is gone, or has no file for this system and interpreter."""
    if lack := _NO_USABLE_FILE.search(case.complaint):
        name = lines.normalise(lack[1] or lack[2])
        loose = unpinned(step, name)
        yield lack[0], [loose]
        if name not in map(lines.name_of, loose.overrides):  # The pin may be a dependency's own.
            yield lack[0], [replace(loose, overrides=(*loose.overrides, name))]


@installing
def conflicting_requirements(case: Case, step: PythonPackages) -> StepChanges:
    """Lists contradict each other. A lock gives way first, then a list, then the metadata."""
    conflict = _UNRESOLVABLE.search(case.complaint)
    if conflict is None or (step is case.main and NEEDS_OTHER_PYTHON.search(case.complaint)):
        return
    mentioned = {
        lines.normalise(n) for n in re.findall(r"([\w.-]+)(?:\[\S*\])?[<>=!~]", conflict[0])
    }
    for listed in (step.constraints, step.requirements, step.expected):
        pinned = (lines.name_of(line) for line in listed if lines.loosen(line) != line)
        if not (names := sorted(mentioned.intersection(pinned))):
            continue
        if listed is step.constraints:
            yield conflict[0], [replace(step, constraints=())]
        else:
            yield conflict[0], [reduce(unpinned, names, step)]


RULES = (
    yanked_release,
    absent_at_date,
    not_for_this_system,
    unreachable_url,
    unusable_pin,
    conflicting_requirements,
)

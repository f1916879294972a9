"""Rules for R's usual failures."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from forkyard.ecosystems.r import description
from forkyard.ecosystems.r.toolchain import R_TOOL
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Install, Recipe, Toolchain

_TOO_OLD = {
    r"requires R +>=? ?(?P<version>\d\.\d)": "",
    r"unexpected '>'|unexpected input": "4.1",
    r"could not find function \"%\|\|%\"": "4.4",
}
_TOO_NEW = {
    r"the condition has length > 1": "4.1",
    r"'length = \d+' in coercion to 'logical\(1\)'": "4.2",
}
_UNREACHABLE = re.compile(r"CRAN can't be reached")
_UNINSTALLED = re.compile(
    r"Could not install [\w., ]+|Error installing package '[\w.]+'"
    r"|failed to (retrieve|install|find source for) (package )?\S+"
)
_MISSING = re.compile(
    r"there is no package called .([\w.]+)|The package .([\w.]+).(?: \(.*\))? is required"
    r"|\{([\w.]+)\} is not installed"
)


def toolchain_too_old(failure: Failure) -> Changes:
    """The code or a package needs a later R."""
    return R_TOOL.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """R has made an error of what used to be a warning."""
    return R_TOOL.too_new(failure, _TOO_NEW)


def packages_from_conda(failure: Failure) -> Changes:
    """CRAN can't be reached, or its sources don't build. conda-forge has most of it built."""
    step = failure.step
    if (
        isinstance(step, Install)
        and step.kind == "cran"
        and (found := _UNREACHABLE.search(failure.text) or _UNINSTALLED.search(failure.text))
    ):
        declared = description.read(failure.folder(step.directory))
        recipe = _with_packages(failure.recipe, (*declared.required, *declared.suggested))
        evidence = f"{found[0]}\nconda-forge's versions of the packages stand in for the project's"
        if found.re is _UNINSTALLED and not declared.is_locked:
            yield evidence, recipe
        yield evidence, edits.replacing(recipe, step)


def missing_package(failure: Failure) -> Changes:
    """The code loads a package that it doesn't declare."""
    if found := list(_MISSING.finditer(f"{failure.text}\n{failure.skips}")):
        names = ("".join(filter(None, match.groups())) for match in found)
        yield (
            "\n".join(dict.fromkeys(match[0] for match in found)),
            _with_packages(failure.recipe, names),
        )


def _with_packages(recipe: Recipe, names: Iterable[str]) -> Recipe:
    step = next(s for s in recipe.steps if isinstance(s, Toolchain) and s.prefix == R_TOOL.prefix)
    optional = sorted({*step.optional, *(f"r-{name.lower()}" for name in names)})
    return edits.replacing(recipe, step, replace(step, optional=tuple(optional)))


RULES = (packages_from_conda, missing_package, toolchain_too_old, toolchain_too_new)

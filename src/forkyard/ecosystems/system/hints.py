"""Rules for failures that don't say what they lack, where the project's own files give a hint."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.ecosystems.system import lore, providers
from forkyard.ecosystems.system.missing_files import Complaint
from forkyard.ecosystems.tree import File
from forkyard.errors import InputError
from forkyard.recipes import edits
from forkyard.recipes.recipe import Apt
from forkyard.results.diagnosis import is_out_of_reach

CI_FILES = (".github/workflows/*.y*ml", ".travis.y*ml", ".gitlab-ci.y*ml", ".circleci/config.y*ml")
_APT = re.compile(r"\bapt(?:-get)?(?: +-\S+)* +install\b((?:\\\r?\n|[^\n&;|#])*)")
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9.+-]+")
_SOURCES = (".py", ".js", ".ts", ".rb", ".go", ".rs", ".php")
_SPAWNED = re.compile(
    r"""(?i:popen|run|call|check_output|spawn\w*|exec\w*|command(?:::new)?|which)\(\s*\[?\s*"""
    r"""["']([\w.-]+)["' ]"""
)
_MOST_FILES = 500


def installed_by_ci(failure: Failure) -> Changes:
    """The project's CI installs Debian packages before it tests."""
    for file in failure.tree.files(*CI_FILES) if _is_unexplained(failure) else ():
        words = " ".join(_APT.findall(text := _text(file))).split()
        names = [word for word in words if _PACKAGE.fullmatch(word) and _is_worthwhile(word)]
        if "test" in text and (wanted := _absent(failure, names)):
            recipe = edits.with_apt(failure.recipe, wanted, late=failure.has_installed)
            yield f"{file.path} installs {' '.join(wanted)}", recipe


def spawned_program(failure: Failure) -> Changes:
    """The code runs a well-known program, and the failure hides that it is missing."""
    if failure.step or not _is_unexplained(failure):
        return
    files = failure.tree.walk(lambda name, _: name.startswith(".") or name == "node_modules")
    sources = islice((file for file in files if file.name.endswith(_SOURCES)), _MOST_FILES)
    spawned = {name: file for file in sources for name in _SPAWNED.findall(_text(file))}
    wanted = {
        package: f"{spawned[name].path} runs {name}"
        for name in sorted(lore.WELL_KNOWN.intersection(spawned))
        for package in _absent(failure, list(_packages_of(failure, name)))
    }
    recipe = edits.with_apt(failure.recipe, wanted, late=failure.has_installed)
    yield "\n".join(dict.fromkeys(wanted.values())), recipe


RULES = (installed_by_ci, spawned_program)


def _is_unexplained(failure: Failure) -> bool:
    if failure.step:
        return not isinstance(failure.step, Apt)
    return failure.has_installed and not (failure.is_verified or is_out_of_reach(failure.report))


def _packages_of(failure: Failure, program: str) -> Iterator[str]:
    for choice in providers.candidates(failure.registries, Complaint("program", program, ""))[:1]:
        yield from filter(_is_worthwhile, choice.split())


def _is_worthwhile(package: str) -> bool:
    return not (lore.USELESS_PACKAGES.fullmatch(package) or lore.BULKY_PACKAGES.match(package))


def _absent(failure: Failure, packages: list[str]) -> list[str]:
    present = {package.name for package in failure.packages if package.kind == "debian"}
    return sorted(set(packages) - present)


def _text(file: File) -> str:
    with suppress(InputError):
        return file.text()
    return ""

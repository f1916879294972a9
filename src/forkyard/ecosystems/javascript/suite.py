"""Deciding how a package's tests run."""

import posixpath
import re
from collections.abc import Iterator

from forkyard.ecosystems.documents import string
from forkyard.ecosystems.javascript import scripts
from forkyard.ecosystems.javascript.package import Package
from forkyard.ecosystems.language import Project
from forkyard.recipes.recipe import TESTBED, Suite

_SCRIPTS = ("test", "test:unit", "test:ci", "unit", "tests")
_MOST_FILES_READ = 50
_RUNNERS = {
    "vitest": "vitest run",
    "jest": "jest",
    "mocha": "mocha --recursive",
    "ava": "ava",
    "tap": "tap",
}


def parts(
    project: Project, root: Package, workspaces: list[Package]
) -> Iterator[tuple[Suite, str]]:
    """The root's own, and its workspaces' where it only passes the word on or has none."""
    own = _commands(root)
    direct = [
        (is_preparing, command)
        for is_preparing, command in own
        if not scripts.DELEGATES.search(command)
    ]
    found = list(_suites(root, direct if workspaces else own))
    if workspaces and (direct != own or not found):
        found += [suite for each in workspaces for suite in _suites(each, _commands(each))]
    yield from found or _guessed(project, root)


def _commands(package: Package) -> list[tuple[bool, str]]:
    found = (scripts.commands(package, name) for name in _SCRIPTS if name in package.scripts)
    return next((each for each in found if not all(is_preparing for is_preparing, _ in each)), [])


def _suites(package: Package, commands: list[tuple[bool, str]]) -> Iterator[tuple[Suite, str]]:
    directory = posixpath.normpath(f"{TESTBED}/{package.folder.path}")
    path = f"{directory}/node_modules/.bin"
    before = _implied_build(package) if not any(each for each, _ in commands) else []
    for is_preparing, command in commands:
        if is_preparing:
            before.append(command)
        else:
            prepare = " && ".join(before)
            yield Suite("command", command, directory, prepare=prepare, path=path), package.path


def _implied_build(package: Package) -> list[str]:
    """Its build script, if its tests import from the folder of a main file that isn't there."""
    built = posixpath.normpath(string(package.data.get("main"))).partition("/")[0]
    if not package.build_script or "." in built or package.folder.folder(built):
        return []
    imported = re.compile(rf"""["'](\.\./)+{re.escape(built)}["'/]""")
    tests = package.folder.files("test*/*.*[jt]s", "test*/*/*.test.*[jt]s")[:_MOST_FILES_READ]
    is_needed = any(imported.search(file.text_or_nothing()) for file in tests)
    return [f"npm run {package.build_script}"] if is_needed else []


def _guessed(project: Project, root: Package) -> Iterator[tuple[Suite, str]]:
    tests = project.matching(r"(?i)(test|spec).*\.[cm]?[jt]sx?$")
    known = [command for name, command in _RUNNERS.items() if name in root.dependencies]
    files = (file for path in tests[:_MOST_FILES_READ] if (file := project.tree.file(path)))
    if tests and known:
        yield from _suites(root, [(False, known[0])])
    elif user := next(
        (f for f in files if re.search("['\"]node:test['\"]", f.text_or_nothing())), None
    ):
        yield Suite("command", "node --test", project.directory), user.path

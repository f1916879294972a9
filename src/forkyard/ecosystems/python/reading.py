"""Finding the project in a tree, and gathering everything that it declares."""

import re
from contextlib import suppress

from forkyard.ecosystems.census import is_peripheral
from forkyard.ecosystems.python.declarations import Declarations
from forkyard.ecosystems.python.formats import (
    ci,
    conda,
    locks,
    nox,
    pipenv,
    pkg_info,
    pyproject,
    pytest_settings,
    requirements,
    setup_cfg,
    setup_py,
    tox,
    version_files,
)
from forkyard.ecosystems.tree import Tree
from forkyard.errors import InputError

_PACKAGE_MANIFESTS = ("pyproject.toml", "setup.py")
_MANIFESTS = (*_PACKAGE_MANIFESTS, "requirements.txt", "Pipfile", "environment.y*ml")
_PACKAGE_TABLES = re.compile(r"(?m)^\s*\[(project|build-system|dependency-groups|tool\.poetry)\b")
_ENVIRONMENTS = (pipenv.read, requirements.read_main, conda.read)
_EVIDENCE = (
    pkg_info.read,
    locks.read,
    requirements.read_others,
    version_files.read,
    pytest_settings.read,
    tox.read,
    nox.read,
    ci.read,
)


def locate(root: Tree) -> Tree:
    """The project's folder: the root, unless the root has no manifest and a folder below has."""
    if root.files(*_MANIFESTS, "requirements/*.txt"):
        return root
    for pattern, manifests in (("*", _MANIFESTS), ("*/*", _PACKAGE_MANIFESTS)):
        found = [f for f in root.folders(pattern) if f.files(*manifests) and _is_central(f)]
        if found:
            return max(found, key=_prominence)
    folders = root.folders("[!.]*")
    if len(folders) != 1 or root.files("*.py") or folders[0].file("__init__.py"):
        return root
    is_project = folders[0].files(*_PACKAGE_MANIFESTS) or folders[0].folders("test*")
    return folders[0] if is_project else root


def is_package(folder: Tree) -> bool:
    """Whether it can be built. A pyproject.toml may hold only the settings of tools."""
    file = folder.file("pyproject.toml")
    return bool(
        folder.file("setup.py") or (file and _PACKAGE_TABLES.search(file.text_or_nothing()))
    )


def is_declared(folder: Tree) -> bool:
    """Whether it has a manifest of any kind."""
    return is_package(folder) or bool(folder.files(*_MANIFESTS[2:], "requirements/*.txt"))


def read(tree: Tree) -> Declarations:
    """Raises InputError only for a file that the build can't do without."""
    declared = read_package(tree)
    for reader in _ENVIRONMENTS:
        try:
            reader(declared)
        except InputError:
            if not (declared.manifest or any(declared.dependencies + declared.environments)):
                raise
    for reader in _EVIDENCE:
        with suppress(InputError):
            reader(declared)
    return declared


def read_package(tree: Tree) -> Declarations:
    """Only what it takes to install the package in a folder."""
    declared = Declarations(tree)
    pyproject.read(declared)
    setup_py.read(declared)
    setup_cfg.read(declared)
    return declared


def _is_central(folder: Tree) -> bool:
    names = folder.path.lower().split("/")
    return not is_peripheral(folder.path) and not any(n.startswith((".", "test")) for n in names)


def _prominence(folder: Tree) -> tuple[bool, int]:
    tests = folder.files("test*.py", "test*/*.py", "test*/*/*.py")
    return bool(folder.files(*_PACKAGE_MANIFESTS)), len(tests)

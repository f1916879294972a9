"""The steps around a project's packages. Those before its source are shared between projects."""

import posixpath
import shlex
from collections.abc import Iterable
from itertools import dropwhile

from forkyard.ecosystems.python.declarations import Minor
from forkyard.ecosystems.python.interpreter import Interpreter
from forkyard.ecosystems.system.foundation import FOUNDATION
from forkyard.recipes.recipe import (
    PYTHON_PREFIX,
    TESTBED,
    Checkout,
    PythonPackages,
    Recipe,
    Run,
    Step,
    Toolchain,
    Variables,
)


def foundation(interpreter: Interpreter) -> list[Step]:
    library = _library(interpreter.version)
    # Some of the library's own test files are invalid on purpose.
    compile_all = f"{PYTHON_PREFIX}/bin/python -m compileall -q {library} >/dev/null 2>&1 || true"
    return [
        FOUNDATION,
        Toolchain(PYTHON_PREFIX, (interpreter.package, "pip", *_setuptools(interpreter.version))),
        Run("Compiling the standard library", compile_all),
        Variables({"LANG": "C.UTF-8"}, path=(f"{PYTHON_PREFIX}/bin",)),
    ]


def main(recipe: Recipe) -> PythonPackages:
    """The step that installs the project."""
    later = dropwhile(lambda step: not isinstance(step, Checkout), recipe.steps)
    return next(step for step in later if isinstance(step, PythonPackages))


def importable(python: Minor, folders: Iterable[str]) -> Run:
    """Put folders of the source on the interpreter's path."""
    paths = shlex.join(posixpath.normpath(f"{TESTBED}/{folder}") for folder in folders)
    listing = f"{_library(python)}/site-packages/testbed.pth"
    return Run("Making the source importable", f"printf '%s\\n' {paths} >> {listing}")


def registered(python: Minor, name: str) -> Run:
    """Give a project that is imported from its source the metadata of an installed one."""
    folder = f"{_library(python)}/site-packages/{name.replace('-', '_')}-0.0.0.dist-info"
    fields = shlex.join(["Metadata-Version: 2.1", f"Name: {name}", "Version: 0.0.0"])
    command = f"mkdir -p {folder} && printf '%s\\n' {fields} > {folder}/METADATA"
    return Run(f"Registering {name} as installed", command)


def _library(python: Minor) -> str:
    return f"{PYTHON_PREFIX}/lib/python{python[0]}.{python[1]}"


def _setuptools(python: Minor) -> list[str]:
    """Projects of these versions' years took pkg_resources for granted, and with no warning."""
    if python >= (3, 13):
        return []
    # A later wheel brings today's `packaging`, which the installer would keep whatever the date.
    return ["setuptools <67.5" if python < (3, 12) else "setuptools <80", "wheel <0.46"]

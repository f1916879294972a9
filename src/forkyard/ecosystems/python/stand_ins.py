"""Clean copies of manifests, for tools that can't read them as they were saved."""

import codecs
import posixpath
import re
import shlex
from collections.abc import Iterator

from forkyard.ecosystems.python.declarations import Declarations
from forkyard.ecosystems.tree import File
from forkyard.recipes.recipe import PYTHON_PREFIX, TESTBED, Run

_PYTEST_FOLDER = f"{PYTHON_PREFIX}/etc/pytest"


def for_backend(declared: Declarations) -> Iterator[tuple[str, str]]:
    """Paths, and the text that should be there while the project is built."""
    yield from ((file.asked, file.text()) for file in declared.build_inputs if _is_unusual(file))
    if declared.implied_build_system and (file := declared.tree.file("pyproject.toml")):
        yield file.asked, file.text() + declared.implied_build_system


def for_pytest(declared: Declarations) -> tuple[Run, str] | None:
    """A step that saves pytest's settings outside the project, and the options that use them."""
    if not any(map(_is_unusual, declared.pytest_inputs)):
        return None
    settings = declared.pytest
    name = posixpath.basename(settings.file.asked) if settings else "pytest.ini"
    text = settings.file.text() if settings else "[pytest]\n"
    path, root = f"{_PYTEST_FOLDER}/{name}", posixpath.normpath(f"{TESTBED}/{declared.tree.path}")
    options = ["-c", path, "--confcutdir", root, "--rootdir", root]
    if settings and (folders := settings.values.get("pythonpath")):
        options += ["-o", f"pythonpath={shlex.join(f'{root}/{folder}' for folder in folders)}"]
    command = f"mkdir -p {_PYTEST_FOLDER} && printf %s {shlex.quote(text)} > {path}"
    return Run("Save pytest's settings in a form that it reads", command), shlex.join(options)


def _is_unusual(file: File) -> bool:
    """Whether a tool would miss the file, or fail to decode it. CRLF alone troubles none."""
    data = file.data()
    if file.path != file.asked or data.startswith(codecs.BOM_UTF8) or b"\0" in data[:64]:
        return True
    if re.search(rb"\r(?!\n)", data):
        return True
    must_be_utf_8 = file.name.endswith((".toml", ".cfg", ".ini", ".txt"))
    return must_be_utf_8 and data.decode(errors="ignore").encode() != data

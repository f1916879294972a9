"""setup.cfg."""

import re

from forkyard.ecosystems.documents import ini, rows
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats import requirements
from forkyard.ecosystems.python.formats.classifiers import read_classifiers
from forkyard.ecosystems.tree import File
from forkyard.errors import InputError


def read(declared: Declarations) -> None:
    file = declared.tree.file("setup.cfg")
    if file is None:
        return
    try:
        sections = ini(file)
    except InputError:
        if declared.uses_setuptools and (declared.manifest or "[metadata]" in file.text()):
            raise
        return
    declared.build_inputs.append(file)
    _read_metadata(declared, file, _underscored(sections.get("metadata", {})))
    _read_options(declared, file, _underscored(sections.get("options", {})))
    for section in ("options.extras_require", "extras"):
        for name, value in sections.get(section, {}).items():
            declared.extras[lines.normalise(name)] = _needs(declared, file, value)


def _read_metadata(declared: Declarations, file: File, metadata: dict[str, str]) -> None:
    if name := metadata.get("name"):
        declared.name = declared.name or lines.normalise(name)
        declared.manifest = declared.manifest or file.path
    if specifier := metadata.get("python_requires"):
        declared.required_python.append(Fact(specifier, file.path))
    listed = metadata.get("classifiers") or metadata.get("classifier")
    read_classifiers(declared, rows(listed), file.path)


def _read_options(declared: Declarations, file: File, options: dict[str, str]) -> None:
    if specifier := options.get("python_requires"):
        declared.required_python.append(Fact(specifier, file.path))
    declared.dependencies.append(_needs(declared, file, options.get("install_requires", "")))
    declared.groups.append(("test", _needs(declared, file, options.get("tests_require", ""))))
    declared.build_requirements += lines.clean(rows(options.get("setup_requires")))


def _needs(declared: Declarations, file: File, value: str) -> Needs:
    if value.startswith("file:"):
        files = [f for name in re.split(r"[,\s]+", value[5:]) if (f := declared.tree.file(name))]
        declared.build_inputs += files
        value = "\n".join(listed.text() for listed in files)
    elif "\n" not in value and not lines.parse(value):
        value = value.replace(";", "\n")
    return requirements.read_lines([value], declared.tree, file.path)


def _underscored(section: dict[str, str]) -> dict[str, str]:
    return {key.replace("-", "_"): value for key, value in section.items()}

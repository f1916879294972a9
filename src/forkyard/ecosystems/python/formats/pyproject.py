"""The standard tables of pyproject.toml: the build system, the project and dependency groups."""

from forkyard.ecosystems.documents import (
    Table,
    items,
    line_of,
    string,
    strings,
    table,
    toml,
)
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats import hatch, pdm, poetry, requirements, uv
from forkyard.ecosystems.python.formats.classifiers import read_classifiers
from forkyard.ecosystems.tree import File


def read(declared: Declarations) -> None:
    file = declared.tree.file("pyproject.toml")
    if file is None:
        return
    document = toml(file)
    declared.build_inputs.append(file)
    _read_build_system(declared, file, table(document, "build-system"))
    if "project" in document:
        _read_project(declared, file, table(document, "project"))
    _read_groups(declared, file, table(document, "dependency-groups"))
    _read_dynamic(declared, table(document, "tool", "setuptools", "dynamic"))
    _read_old_flit(declared, file, table(document, "tool", "flit", "metadata"))
    for tool in (poetry, pdm, hatch, uv):
        tool.read(declared, file, document)


def _read_build_system(declared: Declarations, file: File, system: Table) -> None:
    declared.backend = string(system.get("build-backend")) or None
    declared.build_requirements += _checked(file, system, "requires").requirements
    if not declared.uses_setuptools:
        declared.manifest = file.path


def _read_project(declared: Declarations, file: File, project: Table) -> None:
    if name := string(project.get("name")):
        declared.name = lines.normalise(name)
        declared.manifest = file.path
    if specifier := string(project.get("requires-python")):
        declared.required_python.append(Fact(specifier, file.path))
    declared.dependencies.append(_checked(file, project, "dependencies"))
    extras = table(project, "optional-dependencies")
    declared.extras |= {lines.normalise(name): _checked(file, extras, name) for name in extras}
    read_classifiers(declared, strings(project.get("classifiers")), file.path)


def _read_groups(declared: Declarations, file: File, groups: Table) -> None:
    for name, entries in groups.items():
        needs = requirements.read_lines(strings(entries), declared.tree, file.path)
        included = (string(table(entry).get("include-group")) for entry in items(entries))
        needs.groups += [lines.normalise(group) for group in included if group]
        declared.groups.append((lines.normalise(name), needs))


def _read_dynamic(declared: Declarations, dynamic: Table) -> None:
    def load(entry: object) -> list[Needs]:
        files = declared.tree.files(*strings(table(entry).get("file")))
        declared.build_inputs += filter(
            None, map(declared.tree.file, strings(table(entry).get("file")))
        )
        return [requirements.read_lines([f.text()], declared.tree, f.path) for f in files]

    declared.dependencies += load(dynamic.get("dependencies"))
    for name, entry in table(dynamic, "optional-dependencies").items():
        for needs in load(entry):
            declared.extras.setdefault(lines.normalise(name), Needs(needs.source)).extend(needs)


def _read_old_flit(declared: Declarations, file: File, metadata: Table) -> None:
    if metadata:
        project = {
            "name": metadata.get("dist-name") or metadata.get("module"),
            "dependencies": metadata.get("requires", []),
            "optional-dependencies": metadata.get("requires-extra"),
        }
        _read_project(declared, file, metadata | project)


def _checked(file: File, parent: Table, key: str) -> Needs:
    entries = parent.get(key, [])
    if not isinstance(entries, list) or len(strings(entries)) != len(entries):
        raise file.malformed(f"{key} must be a list of strings", line_of(file, key))
    for entry in entries:
        # Hatch and PDM fill in placeholders, and old tools took specifiers such as ">=1.*".
        if not lines.parse(entry.replace(".*", "")) and not set(entry) & set("{@"):
            raise file.malformed(f"{entry[:80]!r} is not a requirement", line_of(file, entry))
    return requirements.read_lines(entries, file.folder, file.path)

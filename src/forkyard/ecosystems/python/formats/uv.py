"""uv's tables: development dependencies, constraints, sources and workspaces."""

from contextlib import suppress

from forkyard.ecosystems.documents import Table, items, string, strings, table, toml
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Needs
from forkyard.ecosystems.tree import File, Tree
from forkyard.errors import InputError


def read(declared: Declarations, file: File, document: Table) -> None:
    uv = table(document, "tool", "uv")
    if _is_virtual(declared.tree, document):
        declared.manifest = None
    if development := lines.clean(strings(uv.get("dev-dependencies"))):
        declared.groups.append(("dev", Needs(file.path, development)))
    if constraints := lines.clean(strings(uv.get("constraint-dependencies"))):
        declared.locks.append(Needs(file.path, constraints=constraints))
    _read_workspace(declared, table(uv, "workspace"))
    for name, sources in table(uv, "sources").items():
        source = table(next(iter(items(sources)), None))
        if (path := string(source.get("path"))) and (folder := declared.tree.folder(path)):
            declared.siblings[lines.normalise(name)] = folder.path
            if not source.get("editable"):
                declared.not_editable.add(folder.path)


def _is_virtual(tree: Tree, document: Table) -> bool:
    """Whether uv would install only the project's dependencies."""
    package = table(document, "tool", "uv").get("package")
    if package is not None:
        return not package
    return (
        "build-system" not in document and bool(tree.file("uv.lock")) and not tree.file("setup.py")
    )


def _read_workspace(declared: Declarations, workspace: Table) -> None:
    excluded = declared.tree.folders(*strings(workspace.get("exclude")))
    for member in declared.tree.folders(*strings(workspace.get("members"))):
        if member not in excluded and (file := member.file("pyproject.toml")):
            with suppress(InputError):
                if name := string(table(toml(file), "project").get("name")):
                    declared.siblings[lines.normalise(name)] = member.path

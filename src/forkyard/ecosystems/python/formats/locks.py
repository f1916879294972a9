"""Lock files, as pins on whatever else asks for a package."""

from collections import defaultdict
from collections.abc import Iterator

from forkyard.ecosystems.documents import (
    Table,
    items,
    json_object,
    string,
    table,
    toml,
)
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
_NOT_FROM_AN_INDEX = {"git", "path", "url", "editable", "virtual", "vcs", "directory", "archive"}


def read(declared: Declarations) -> None:
    """Read the first lock there is. A package locked at several versions is left free."""
    for file in declared.tree.files(*_LOCKS)[:1]:
        is_json = file.name.lower() == "pipfile.lock"
        document = json_object(file) if is_json else toml(file)
        versions = defaultdict(set)
        for name, version in _pipenv_pins(document) if is_json else _pins(document):
            versions[lines.normalise(name)].add(version.partition("+")[0])
        pins = [f"{name}=={min(found)}" for name, found in versions.items() if len(found) == 1]
        declared.locks.append(Needs(file.path, constraints=lines.clean(pins)))
        if specifier := string(document.get("requires-python")):
            declared.required_python.append(Fact(specifier, file.path))


def _pins(document: Table) -> Iterator[tuple[str, str]]:
    for package in map(table, items(document.get("package") or document.get("packages"))):
        source = table(package, "source")
        kinds = {string(source["type"])} if "type" in source else {*source, *package}
        if not kinds & _NOT_FROM_AN_INDEX:
            yield string(package.get("name")), string(package.get("version"))


def _pipenv_pins(document: Table) -> Iterator[tuple[str, str]]:
    for name, entry in (table(document, "develop") | table(document, "default")).items():
        yield name, string(table(entry).get("version")).lstrip("=")

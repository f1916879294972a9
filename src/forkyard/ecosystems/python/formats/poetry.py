"""Poetry's tables, and its own syntax for versions."""

import re

from forkyard.ecosystems.documents import Table, items, string, strings, table
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, LocalProject, Needs
from forkyard.ecosystems.python.formats.classifiers import read_classifiers
from forkyard.ecosystems.tree import File

_BUILD_SYSTEM = """
[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"""


def read(declared: Declarations, file: File, document: Table) -> None:
    poetry = table(document, "tool", "poetry")
    if not poetry:
        return
    _read_package(declared, file, document, poetry)
    _read_dependencies(declared, file, poetry)
    groups = {name: table(group, "dependencies") for name, group in table(poetry, "group").items()}
    for name, entries in [("dev", table(poetry, "dev-dependencies")), *groups.items()]:
        declared.groups.append((lines.normalise(name), _needs(file, entries)))
    read_classifiers(declared, strings(poetry.get("classifiers")), file.path)


def specifier(constraint: str) -> str:
    """A Poetry constraint as a standard one. Alternatives become the range that spans them."""
    choices = [_clauses(choice) for choice in re.split(r"\|+", constraint)]
    if len(choices) == 1:
        return ",".join(choices[0])
    lower = [re.sub(r"^[=~]=", ">=", c).removesuffix(".*") for c in choices[0] if c[0] in ">=~"]
    return ",".join(lower + [clause for clause in choices[-1] if clause[0] == "<"])


def _read_package(declared: Declarations, file: File, document: Table, poetry: Table) -> None:
    if name := string(poetry.get("name")):
        declared.name = declared.name or lines.normalise(name)
    if poetry.get("package-mode") is False or not declared.name:
        declared.manifest = None
    elif "build-system" not in document and not declared.tree.file("setup.py"):
        declared.manifest, declared.backend = file.path, "poetry.core.masonry.api"
        declared.build_requirements.append("poetry-core")
        declared.implied_build_system = _BUILD_SYSTEM


def _read_dependencies(declared: Declarations, file: File, poetry: Table) -> None:
    entries = table(poetry, "dependencies")
    if python := string(entries.pop("python", None)):
        declared.required_python.append(Fact(specifier(python), file.path))
    required = {name: entry for name, entry in entries.items() if not table(entry).get("optional")}
    declared.dependencies.append(_needs(file, required))
    for extra, names in table(poetry, "extras").items():
        wanted = {lines.name_of(name) for name in strings(names)}
        chosen = {name: entry for name, entry in entries.items() if lines.normalise(name) in wanted}
        declared.extras[lines.normalise(extra)] = _needs(file, chosen)


def _needs(file: File, entries: Table) -> Needs:
    needs = Needs(file.path)
    for name, choices in entries.items():
        for choice in items(choices):
            entry = {"version": choice} if isinstance(choice, str) else table(choice)
            if "path" not in entry:
                needs.requirements += lines.clean([_line(name, entry)])
            elif folder := file.folder.folder(string(entry["path"])):
                needs.projects.append(
                    LocalProject(folder.path, tuple(strings(entry.get("extras"))))
                )
    return needs


def _line(name: str, entry: Table) -> str:
    if git := string(entry.get("git")):
        revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
        version = f" @ git+{git}@{revision}" if revision else f" @ git+{git}"
    elif url := string(entry.get("url")):
        version = f" @ {url}"
    else:
        version = specifier(string(entry.get("version")))
    return lines.compose(name, version, strings(entry.get("extras")), _marker(entry))


def _marker(entry: Table) -> str:
    terms = [f"({markers})" for markers in strings(entry.get("markers"))]
    terms += [f"sys_platform == '{platform}'" for platform in strings(entry.get("platform"))]
    for operator, version in re.findall(
        r"([<>=!~]+)([^,]+)", specifier(string(entry.get("python")))
    ):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        terms.append(f"{variable} {operator} '{version}'")
    return " and ".join(terms)


def _clauses(constraint: str) -> list[str]:
    clauses = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*v?(\d[\w.*!+-]*)", constraint):
        if operator in ("^", "~"):
            clauses += [f">={version.removesuffix('.*')}", f"<{_ceiling(operator, version)}"]
        elif operator in ("", "=", "==", "!="):
            clauses.append(("!=" if operator == "!=" else "==") + version.partition("+")[0])
        else:
            clauses.append(operator + version.removesuffix(".*"))
    return clauses


def _ceiling(operator: str, version: str) -> str:
    numbers = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    if operator == "~":
        index = min(1, len(numbers) - 1)
    else:
        index = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
    return ".".join(map(str, [*numbers[:index], numbers[index] + 1]))

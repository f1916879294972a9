"""Pipfile."""

from forkyard.ecosystems.documents import Table, string, strings, table, toml
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats import requirements
from forkyard.ecosystems.tree import File


def read(declared: Declarations) -> None:
    file = declared.tree.file("Pipfile")
    if file is None:
        return
    document = toml(file)
    declared.environments.append(_needs(file, table(document, "packages")))
    declared.groups.append(("dev", _needs(file, table(document, "dev-packages"))))
    for version in table(document, "requires").values():
        declared.pinned_python.append(Fact(string(version), file.path))


def _needs(file: File, packages: Table) -> Needs:
    listed = [_line(name, entry) for name, entry in packages.items()]
    return requirements.read_lines(listed, file.folder, file.path)


def _line(name: str, value: object) -> str:
    entry = {"version": value} if isinstance(value, str) else table(value)
    extras = strings(entry.get("extras"))
    if path := string(entry.get("path")):
        return "-e " + lines.compose(path, extras=extras)
    version = string(entry.get("version")).strip().removeprefix("*")
    if git := string(entry.get("git")):
        version = f" @ git+{git.removeprefix('git+')}" + "".join(
            f"@{r}" for r in strings(entry.get("ref"))
        )
    markers = strings(entry.get("markers"))
    markers += [f"{key} {entry[key]}" for key in ("sys_platform", "os_name") if key in entry]
    operator = "==" if version[:1].isdigit() else ""
    return lines.compose(name, operator + version, extras, " and ".join(markers))

"""pytest's own settings, from the file that pytest would take them from."""

from contextlib import suppress

from forkyard.ecosystems.documents import Table, ini, strings, table, toml
from forkyard.ecosystems.python.declarations import Declarations, PytestSettings
from forkyard.ecosystems.python.formats.shell import split
from forkyard.ecosystems.tree import File
from forkyard.errors import InputError

_FILES = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def read(declared: Declarations) -> None:
    for file in filter(None, map(declared.tree.file, _FILES)):
        declared.pytest_inputs.append(file)
        with suppress(InputError):
            if (section := _section(file)) is not None:
                values = {key: _words(value) for key, value in section.items()}
                declared.pytest = PytestSettings(file, values)
                return


def _section(file: File) -> Table | None:
    name = file.name.lower()
    if name == "pyproject.toml":
        settings = table(toml(file), "tool", "pytest")
        return table(settings.get("ini_options", settings)) if settings else None
    sections = toml(file) if name.endswith(".toml") else ini(file)
    section = sections.get("tool:pytest", sections.get("pytest"))
    return table(section) if section is not None or "pytest" in name else None


def _words(value: object) -> list[str]:
    return split(value) if isinstance(value, str) else strings(value)

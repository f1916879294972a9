"""tox's environments, in INI or TOML."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from forkyard.ecosystems.documents import (
    Table,
    ini,
    items,
    rows,
    string,
    strings,
    table,
    toml,
)
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Invocation, Job
from forkyard.ecosystems.python.formats import requirements, shell
from forkyard.ecosystems.tree import File

Sections = dict[str, dict[str, str]]

_MOST_ENVIRONMENTS = 150
_CONDITION = re.compile(r"([\w{}!.,-]+(?:, [\w{}!.,-]+)*)\s*:(?:\s+(.*)|$)")
_SUBSTITUTION = re.compile(r"\{([^{}]*)\}")
_NESTING = 3
_SPELLED_OUT = re.compile(r"\{env_?bin_?dir\}(/|\{/\})|(?<=\s)\[\]")
"""The folder before a program's name, and the old way to write {posargs}."""
_CONSTANTS = {
    "toxinidir": ".",
    "tox_root": ".",
    "envpython": "python",
    "env_python": "python",
    "/": "/",
    ":": ":",
    "opts": "",
}


def read(declared: Declarations) -> None:
    for file in declared.tree.files("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml"):
        sections = _from_toml(file) if file.name.lower().endswith(".toml") else ini(file)
        if any(name.startswith("testenv") for name in sections):
            names = _environments(sections)
            declared.tested_python += [Fact(v, file.path) for v in map(_python, names) if v]
            declared.jobs += [_job(declared, file, sections, name) for name in names]
            return


def expand(text: str) -> list[str]:
    """The names in a list such as "py{38,39}-django, lint"."""
    names: list[str] = []
    for pattern in re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", text):
        parts = re.split(r"\{([^{}]*)\}", pattern)
        choices = [_choices(part) if index % 2 else [part] for index, part in enumerate(parts)]
        names += map("".join, islice(product(*choices), _MOST_ENVIRONMENTS))
    return names


def _choices(braced: str) -> list[str]:
    if span := re.fullmatch(r"(\d{1,3})-(\d{1,3})", braced):
        return [str(number) for number in range(int(span[1]), int(span[2]) + 1)]
    return [choice.strip() for choice in braced.split(",")]


def _environments(sections: Sections) -> list[str]:
    core = sections.get("tox") or sections.get("tox:tox") or {}
    names = expand(re.sub(r"#.*", "", core.get("envlist") or core.get("env_list") or ""))
    own = [name[8:] for name in sections if re.fullmatch(r"testenv:(unit-?)?(py)?tests?", name)]
    return list(dict.fromkeys([*names[:_MOST_ENVIRONMENTS], *own, "py"]))


def _python(name: str) -> str:
    version = next(filter(None, map(lines.minor, name.split("-"))), None)
    return lines.dotted(version) if version else ""


def _job(declared: Declarations, file: File, sections: Sections, name: str) -> Job:
    setting = _Environment(sections, name).setting
    needs = requirements.read_lines(setting("deps"), declared.tree, file.path)
    needs.extras += _names(setting("extras"))
    needs.groups += _names(setting("dependency_groups"))
    job = Job(name, needs, python=lines.minor(_python(name)))
    job.directory = "".join(setting("changedir", "change_dir")) or "."
    for assignment in setting("setenv", "set_env"):
        key, _, value = assignment.partition("=")
        job.variables[key.strip()] = value.strip()
    shell.read_script(job, "\n".join(setting("commands_pre") + setting("commands")), declared.tree)
    if not job.invocations and setting("commands") and (job.python or name == "py"):
        job.invocations.append(Invocation("other"))
    return job


def _names(values: list[str]) -> list[str]:
    return [lines.normalise(name) for name in re.findall(r"[\w.-]+", " ".join(values))]


@dataclass(frozen=True)
class _Environment:
    sections: Sections
    name: str

    def setting(self, *keys: str) -> list[str]:
        """The lines of a setting, under any of its names."""
        value = next((self._settings[key] for key in keys if key in self._settings), "")
        return rows(self._resolve(_SPELLED_OUT.sub("", value), depth=0))

    @cached_property
    def _settings(self) -> dict[str, str]:
        settings = dict(self.sections.get("testenv", {}))
        for title, section in self.sections.items():
            kind, _, names = title.partition(":")
            if kind == "testenv" and self.name in expand(names):
                settings |= section
        return settings

    def _resolve(self, value: str, depth: int) -> str:
        text = "\n".join(_selected(value, set(self.name.split("-"))))
        for _ in range(_NESTING):
            text = _SUBSTITUTION.sub(lambda match: self._substitute(match[1], depth), text)
        return text

    def _substitute(self, key: str, depth: int) -> str:
        if (reference := re.fullmatch(r"\[(.+)\](.+)", key)) and depth < _NESTING:
            value = self.sections.get(reference[1], {}).get(reference[2], "")
            return self._resolve(value, depth + 1)
        if default := re.fullmatch(r"(?:posargs|env:\w+)(?::(.*))?", key, re.S):
            return default[1] or ""
        return _CONSTANTS.get(key, "$UNKNOWN")


def _selected(value: str, factors: set[str]) -> list[str]:
    """The lines that are unconditional, or whose condition holds."""
    selected = []
    for row in rows(value.replace("\\\n", " ")):
        condition = _CONDITION.fullmatch(row)
        if condition is None:
            selected.append(row)
        elif any(_holds(choice, factors) for choice in expand(condition[1])):
            selected.append(condition[2] or "")
    return selected


def _holds(condition: str, factors: set[str]) -> bool:
    return all((f.lstrip("!") in factors) != f.startswith("!") for f in condition.split("-"))


def _from_toml(file: File) -> Sections:
    """The TOML form in the shape of the INI one."""
    document = toml(file)
    tox = document if file.name.lower() == "tox.toml" else table(document, "tool", "tox")
    if legacy := string(tox.get("legacy_tox_ini")):
        return ini(file, legacy)
    sections = {f"testenv:{name}": _section(table(env)) for name, env in table(tox, "env").items()}
    if base := table(tox, "env_run_base"):
        sections["testenv"] = _section(base)
    return sections | {"tox": {"env_list": "\n".join(strings(tox.get("env_list")))}}


def _section(settings: Table) -> dict[str, str]:
    section = {key: "\n".join(map(_row, items(value))) for key, value in settings.items()}
    variables = table(settings, "set_env").items()
    section["set_env"] = "\n".join(f"{key}={value}" for key, value in variables if string(value))
    return section


def _row(value: object) -> str:
    if not isinstance(value, list):
        return string(value)
    words = [word for part in value for word in strings(table(part).get("default", part))]
    return " ".join(f"'{word}'" if " " in word else word for word in words)

"""CI workflows: GitHub Actions, Travis and GitLab."""

import re
from collections.abc import Iterator
from contextlib import suppress

from forkyard.ecosystems.documents import Table, items, string, strings, table, yaml
from forkyard.ecosystems.python.declarations import Declarations, Fact, Job, Needs
from forkyard.ecosystems.python.formats import shell
from forkyard.ecosystems.tree import File, Tree
from forkyard.errors import InputError

_SCRIPTS = ("before_install", "install", "before_script", "script")
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
_USES_A_RUNNER = re.compile(r"test|\btox\b|\bnox\b")


def read(declared: Declarations) -> None:
    root = Tree(declared.tree.root)
    for pattern, reader in (
        (".github/workflows/*.y*ml", _read_github),
        (".travis.y*ml", _read_travis),
        (".gitlab-ci.y*ml", _read_gitlab),
    ):
        for file in root.files(pattern):
            with suppress(InputError):
                if _USES_A_RUNNER.search(file.text()):
                    reader(declared, file, yaml(file))


def _read_github(declared: Declarations, file: File, workflow: Table) -> None:
    for name, value in table(workflow, "jobs").items():
        settings = table(value)
        if re.search("windows|macos", string(settings.get("runs-on")).lower()):
            continue
        steps = [step for step in map(table, items(settings.get("steps"))) if not _is_foreign(step)]
        matrix = table(settings, "strategy", "matrix")
        scripts = [_fill(string(step.get("run")), matrix) for step in steps]
        job = _add_job(declared, file, name, scripts)
        for scope in (workflow, settings, *steps):
            job.variables |= {key: string(text) for key, text in table(scope, "env").items()}
        if job.invocations or re.search(r"\b[tn]ox\b|hatch", " ".join(scripts)):
            scopes = [matrix, *items(matrix.get("include")), *(step.get("with") for step in steps)]
            _add_versions(declared, file, [v for scope in scopes for v in _pythons(table(scope))])


def _is_foreign(step: Table) -> bool:
    """Whether a step runs only on another system."""
    return bool(re.search(r"(==|,)\s*'(windows|macos)", string(step.get("if")).lower()))


def _fill(script: str, matrix: Table) -> str:
    """Replace each expression with its matrix's last value, which is usually the newest."""

    def value(match: re.Match[str]) -> str:
        choices = strings(matrix.get(match[1].removeprefix("matrix.")))
        return choices[-1] if choices and re.fullmatch(r"[\d.]+", choices[-1]) else "$UNKNOWN"

    return _EXPRESSION.sub(value, script)


def _pythons(scope: Table) -> Iterator[str]:
    for key, value in scope.items():
        if re.fullmatch(r"py(thon)?([-_]?ver(sions?)?)?", key):
            yield from strings(value)


def _read_travis(declared: Declarations, file: File, travis: Table) -> None:
    _add_job(declared, file, "script", [s for key in _SCRIPTS for s in strings(travis.get(key))])
    included = [
        row for key in ("matrix", "jobs") for row in items(table(travis, key).get("include"))
    ]
    _add_versions(declared, file, [v for row in (travis, *included) for v in _pythons(table(row))])


def _read_gitlab(declared: Declarations, file: File, pipeline: Table) -> None:
    for name, value in pipeline.items():
        if "script" in table(value):
            settings = pipeline | table(pipeline, "default") | table(value)
            scripts = [script for key in _SCRIPTS for script in strings(settings.get(key))]
            if _add_job(declared, file, name, scripts).invocations:
                image = string(settings.get("image"))
                _add_versions(declared, file, re.findall(r"python:([\d.]+)", image))


def _add_job(declared: Declarations, file: File, name: str, scripts: list[str]) -> Job:
    job = Job(name, Needs(file.path))
    for script in scripts:
        if not job.invocations:
            job.directory = "."
        shell.read_script(job, script, declared.tree)
    declared.jobs.append(job)
    return job


def _add_versions(declared: Declarations, file: File, versions: list[str]) -> None:
    stable = [version for version in versions if re.fullmatch(r"\d+\.\d+[\d.x]*", version)]
    declared.tested_python += [Fact(version, file.path) for version in stable]

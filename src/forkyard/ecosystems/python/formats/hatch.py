"""Hatch's environments, in pyproject.toml or hatch.toml."""

import re
from contextlib import suppress

from forkyard.ecosystems.documents import Table, items, strings, table, toml
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Invocation, Job
from forkyard.ecosystems.python.formats import requirements, shell
from forkyard.ecosystems.tree import File
from forkyard.errors import InputError

# What `hatch test` provides without being asked, besides pytest and its reporting plugins.
_BUILT_IN = ("pytest", "pytest-mock")


def read(declared: Declarations, file: File, document: Table) -> None:
    _read_environments(declared, file, table(document, "tool", "hatch", "envs"))
    if own := declared.tree.file("hatch.toml"):
        declared.build_inputs.append(own)
        with suppress(InputError):
            _read_environments(declared, own, table(toml(own), "envs"))


def _read_environments(declared: Declarations, file: File, environments: Table) -> None:
    for name in environments:
        own = table(environments, name)
        inherits = name != "hatch-test" and not own.get("detached")
        settings = (table(environments, "default") if inherits else {}) | own
        job = _job(declared, file, name, settings)
        declared.jobs.append(job)
        declared.groups.append(("dev" if name == "default" else lines.normalise(name), job.needs))
        for matrix in items(own.get("matrix")):
            versions = strings(table(matrix).get("python"))
            declared.tested_python += [Fact(version, file.path) for version in versions]


def _job(declared: Declarations, file: File, name: str, settings: Table) -> Job:
    listed = strings(settings.get("dependencies")) + strings(settings.get("extra-dependencies"))
    job = Job(name, requirements.read_lines(listed, declared.tree, file.path))
    job.needs.extras += map(lines.normalise, strings(settings.get("features")))
    job.needs.groups += map(lines.normalise, strings(settings.get("dependency-groups")))
    for script in table(settings, "scripts").values():
        if not job.invocations:
            text = re.sub(r"\{args:?([^}]*)\}", r"\1", "\n".join(strings(script)))
            shell.read_script(job, text, declared.tree)
    if name == "hatch-test":
        job.needs.requirements += _BUILT_IN
        job.invocations = [Invocation("pytest", tuple(strings(settings.get("default-args"))))]
    return job

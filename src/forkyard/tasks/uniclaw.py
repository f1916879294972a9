"""UniClawBench's tasks: YAML in tasks/, and a rubric for a judge in injection/."""

import math
import re
from pathlib import Path
from typing import Annotated

import msgspec

from forkyard.errors import InputError
from forkyard.store.environment import Service
from forkyard.tasks import files, scripts
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.scripts import WORKSPACE
from forkyard.tasks.task import TESTS, FolderTask, Setting

_SERVICES = "/opt/clawbench/.harness/services"
_SECTION = re.compile(r"(?m)^## +(?:\d+\.? *)?(.*)\n")
_ITEM = re.compile(r"(?m)^(?=[-*] |\d+\. |#{3,} |\|)")
_WEIGHTS = (
    r"\|(?:.*\|)? *\**(?P<part>[01]?\.\d+)\** *\|",
    r"(?:[-*]|\d+\.) +\**(?P<part>[01]?\.\d+)",
    r".*?[(（](?:\D{0,12})(?:(?P<percent>\d+) *%|(?P<part>[01]?\.\d+))",  # noqa: RUF001 (Chinese)
    r"(?:[-*]|\d+\.) +\**(?P<percent>\d+) *%",
)
_Name = Annotated[str, msgspec.Meta(pattern=r"^\w[\w./-]*$")]


class _Service(msgspec.Struct):
    name: _Name
    start: str
    path: _Name | None = None
    oneshot: bool = False


class _Spec(msgspec.Struct):
    task_id: _Name
    category: _Name
    task: str
    max_total_seconds: float = 1800
    success_threshold: float = 1.0
    skills: list[_Name] | None = None
    services: list[_Service] | None = None
    pre_exec: list[str] | None = None


def is_task(content: str) -> bool:
    """Whether a YAML file is one."""
    return bool(re.search(r"(?m)^task_id:", content))


def task_of(path: Path, base: str | None) -> FolderTask:
    """Raises InputError."""
    spec = files.yaml(files.read(path.parent, path.name), _Spec, "It")
    if spec.pre_exec:
        raise InputError("Its `pre_exec` would run on this machine, outside any sandbox.")
    folder = files.within(path.parent.parent.parent, f"injection/{spec.category}/{spec.task_id}")
    rubric = files.read(folder, "references/eval_rule.md")
    capability = re.sub(r"^\d+_|_zh$", "", spec.category)
    return FolderTask(
        id=spec.task_id,
        instruction=spec.task,
        tags=(capability,),
        place=str(path),
        setting=_setting(spec, folder, base),
        checkpoints=_checkpoints(rubric),
        threshold=spec.success_threshold,
        hidden={f"{TESTS}/references": files.within(folder, "references")},
        rubric=rubric,
        seconds=spec.max_total_seconds,
    )


def _setting(spec: _Spec, folder: Path, base: str | None) -> Setting:
    lines = [*scripts.start(base), f"RUN mkdir -p {WORKSPACE}/results"]
    lines += scripts.copy(folder, "sources", f"{WORKSPACE}/clawbench/sources")
    for skill in spec.skills or ():
        lines += scripts.copy(folder, f"skills/{skill}", f"/root/skills/{skill}")
    services = []
    for each in spec.services or ():
        source = f"services/{each.path or each.name}"
        home = f"{_SERVICES}/{spec.task_id}/{each.path or each.name}"
        lines += scripts.copy(folder, source, home)
        if each.oneshot:
            lines += scripts.run(f"mkdir -p {home}; cd {home}\n{each.start}")
        else:
            services.append(Service(each.name.replace("/", "-"), each.start, directory=home))
    return Setting(context=folder, dockerfile="\n".join(lines), services=tuple(services))


def _checkpoints(rubric: str) -> tuple[Checkpoint, ...]:
    """Rubrics are prose. Where no reading makes the weights add up to 1, it is judged whole."""
    _, *pieces = _SECTION.split(rubric)
    sections = list(zip(map(str.lower, pieces[::2]), pieces[1::2], strict=True))
    readings = (_weighted(body, spelling) for _, body in sections for spelling in _WEIGHTS)
    whole = (r for r in readings if math.isclose(sum(p.weight for p in r), 1, abs_tol=0.011))
    if not (points := next(whole, None)):
        return (Checkpoint(name="rubric", judge=rubric),)
    caps = next((body for title, body in sections if re.search(r"\bcaps?\b|上限", title)), "")
    question = f"What is the highest score that these caps allow?\n{caps}"
    return (*points, Checkpoint(name="caps", judge=question, cap=True)) if caps else points


def _weighted(section: str, spelling: str) -> tuple[Checkpoint, ...]:
    found: list[tuple[float, str]] = []
    for item in _ITEM.split(section):
        if match := re.match(spelling, item):
            said = match.groupdict()
            found.append((float(said.get("part") or float(said["percent"]) / 100), item))
        elif found:
            found[-1] = found[-1][0], found[-1][1] + item
    return tuple(
        Checkpoint(name=f"checkpoint {number}", weight=weight, judge=item.strip())
        for number, (weight, item) in enumerate(found, 1)
    )

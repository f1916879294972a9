"""WildClawBench's Markdown tasks. Their `grade()` is only ever run in a sandbox."""

import re
from importlib import resources
from pathlib import Path

import msgspec

from forkyard.errors import InputError
from forkyard.store.environment import Service
from forkyard.tasks import files, scripts
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.scripts import WORKSPACE
from forkyard.tasks.task import TESTS, FolderTask, Setting

_FRONT = re.compile(r"(?s)\s*---[ \t]*\n(.*?)\n---[ \t]*\n(.*)")
_SECTIONS = "prompt|expected behavior|grading criteria|automated checks|workspace path|skills|env"
_HEADING = re.compile(rf"(?im)^##[ \t]+({_SECTIONS}|warmup|additional notes)[ \t]*$")
_FENCED = re.compile(r"(?ms)^```[^\n]*\n(.*)^```")
_BACKGROUND = re.compile(r"(?m)^(.*[^&\n])&[ \t]*$")


class _Front(msgspec.Struct):
    id: str | int = ""
    category: str = ""
    timeout_seconds: float | None = None


def is_task(content: str) -> bool:
    """Whether a Markdown file is one."""
    return bool(_FRONT.match(content) and _HEADING.search(content))


def task_of(path: Path, base: str | None) -> FolderTask:
    """Raises InputError."""
    if not (parts := _FRONT.match(files.read(path.parent, path.name))):
        raise InputError("It has no front matter.")
    front = files.yaml(parts[1], _Front, "Its front matter")
    _, *pieces = _HEADING.split(parts[2])
    sections = dict(zip(map(str.lower, pieces[::2]), map(str.strip, pieces[1::2]), strict=True))
    if not sections.get("prompt"):
        raise InputError("It has no Prompt.")
    checks = _code(sections.get("automated checks", ""))
    folder = _workspace(path, _code(sections.get("workspace path", "")))
    driver = resources.files("forkyard.tasks").joinpath("guest/wildclaw.py").read_bytes()
    hidden: dict[str, Path | bytes] = {f"{TESTS}/checks.py": checks.encode()}
    hidden[f"{TESTS}/wildclaw.py"] = driver
    if folder and (truth := files.within(folder, "gt")).is_dir():
        hidden[f"{WORKSPACE}/gt"] = truth
    return FolderTask(
        id=str(front.id) or path.stem,
        instruction=sections["prompt"],
        tags=(front.category,) * bool(front.category),
        place=str(path),
        setting=_setting(folder, path.parent, _code(sections.get("warmup", "")), base),
        checkpoints=_checkpoints(checks, sections.get("grading criteria", "")),
        hidden=hidden,
        rubric=sections.get("expected behavior", ""),
        seconds=front.timeout_seconds,
    )


def _code(section: str) -> str:
    return (fenced[1] if (fenced := _FENCED.search(section)) else section.strip("`")).strip()


def _workspace(path: Path, written: str) -> Path | None:
    """It is named from the top of the benchmark, which holds tasks/CATEGORY/TASK.md."""
    if not written:
        return None
    tops = [path.parent, *(p.parent for p in list(path.parents)[:2] if p.name == "tasks")]
    if found := next((top for top in tops if (top / written).is_dir()), None):
        return files.within(found, written)
    raise InputError(f"There is no workspace {written}.", "Download the benchmark's data.")


def _setting(folder: Path | None, beside: Path, warmup: str, base: str | None) -> Setting:
    lines = scripts.start(base)
    if folder:
        lines += scripts.copy(folder, "exec", WORKSPACE)
        lines += scripts.copy(folder, "tmp", f"{WORKSPACE}/tmp")
    lines += scripts.run(_BACKGROUND.sub("", warmup))
    servers = enumerate(_BACKGROUND.findall(warmup), 1)
    services = tuple(Service(f"warmup-{n}", line, directory=WORKSPACE) for n, line in servers)
    return Setting(context=folder or beside, dockerfile="\n".join(lines), services=services)


def _checkpoints(checks: str, criteria: str) -> tuple[Checkpoint, ...]:
    """`grade()` weighs all the criteria itself. Without it, they are for a judge."""
    if checks:
        command = f"python3 -I {TESTS}/wildclaw.py {WORKSPACE}"
        return (Checkpoint(name="grade()", run=command, needs_reward=True),)
    listed = re.findall(r"(?m)^[-*] +(?:\[.] *)?(.+)", criteria) or [criteria]
    if not criteria:
        raise InputError("It has neither Automated Checks nor Grading Criteria.")
    return tuple(Checkpoint(name=f"criterion {n}", judge=c) for n, c in enumerate(listed, 1))

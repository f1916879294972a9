"""Tells when a task has changed."""

from pathlib import Path

from forkyard.sources.source import fingerprint
from forkyard.tasks.task import FolderTask, Task


def stamp(task: Task) -> str:
    """It changes when a task, or one of its files, does."""
    own = {k: stamp(v) if isinstance(v, Task) else v for k, v in vars(task).items() if k != "place"}
    if not isinstance(task, FolderTask):
        return fingerprint(own)
    places = (task.setting.context, task.solution, *task.hidden.values())
    return fingerprint(own, [files_stamp(each) for each in places if isinstance(each, Path)])


def files_stamp(top: Path) -> str:
    """That of a file or a folder, by sizes and times."""
    paths = (top, *sorted(top.rglob("*")))
    return fingerprint([(p, (status := p.lstat()).st_size, status.st_mtime_ns) for p in paths])

"""Delulu's samples: a hole in a file, with a golden completion and a hallucinated one."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from forkyard.errors import InputError
from forkyard.sources.places import Places
from forkyard.tasks.entries import Entry
from forkyard.tasks.files import shaped
from forkyard.tasks.task import Choices, Commit, CompletionTask, RepositoryTask

FORMAT = 1
HOLE = "<FILL_ME>"


class _Sample(msgspec.Struct):
    prompt: str
    suffix: str
    golden_completion: str
    hallucinated_completion: str = ""
    error_message: str = ""
    file_path: str = ""
    language: str = ""
    hallucination_type: str = ""
    metadata: str | dict[str, Any] = ""


class _Project(msgspec.Struct):
    """What our samples have under "forkyard" in their metadata, in place of an image."""

    format: int
    repo: str
    commit: str
    tests: tuple[str, ...]
    build: Choices


def instruction(path: str, prefix: str, suffix: str) -> str:
    """For a model that takes no prefix and suffix."""
    return f"Give only the code that belongs at {HOLE} in {path}.\n\n{prefix}{HOLE}{suffix}"


def task_of(entry: Entry, places: Places) -> CompletionTask:
    """Raises InputError."""
    given = {key: value for key, value in entry.fields.items() if value is not None}
    sample = shaped(given, _Sample, "The sample")
    return CompletionTask(
        id=entry.id,
        instruction=instruction(sample.file_path, sample.prompt, sample.suffix),
        tags=tuple(filter(None, (sample.language, sample.hallucination_type))),
        place=entry.place,
        path=sample.file_path,
        prefix=sample.prompt,
        suffix=sample.suffix,
        golden=sample.golden_completion,
        hallucinated=sample.hallucinated_completion,
        error=sample.error_message,
        language=sample.language,
        kind=sample.hallucination_type,
        project=_project(entry, sample.metadata, places),
    )


def record_of(task: CompletionTask, project: RepositoryTask) -> dict[str, Any]:
    """With Delulu's columns."""
    commit = project.commit
    ours = _Project(FORMAT, commit.repo, commit.id, project.guards, commit.choices)
    return {
        "benchmark_id": task.id,
        "language": task.language,
        "file_path": task.path,
        "hallucination_type": task.kind,
        "prompt": task.prefix,
        "suffix": task.suffix,
        "golden_completion": task.golden,
        "hallucinated_completion": task.hallucinated,
        "error_message": task.error,
        "metadata": msgspec.json.encode({"forkyard": ours}).decode(),
    }


def _project(entry: Entry, metadata: object, places: Places) -> RepositoryTask | None:
    if isinstance(metadata, str):
        with suppress(ValueError, RecursionError):
            metadata = json.loads(metadata)
    if not (isinstance(metadata, dict) and "forkyard" in metadata):
        return None
    ours = shaped(metadata["forkyard"], _Project, "The sample's metadata")
    if ours.format > FORMAT:
        raise InputError(f"The sample has format {ours.format}.", "Upgrade forkyard.")
    if not ours.tests:
        raise InputError("The sample's list of tests is empty.")
    commit = Commit(ours.repo, ours.commit, places, ours.build)
    return RepositoryTask(
        id=entry.id, instruction="", place=entry.place, commit=commit, guards=ours.tests
    )

"""SWE-bench's records."""

import json
from typing import Annotated, Any

import msgspec

from forkyard.errors import InputError
from forkyard.sources.places import Places
from forkyard.tasks.entries import Entry
from forkyard.tasks.files import shaped
from forkyard.tasks.task import Choices, Commit, Prebuilt, RepositoryTask

FORMAT = 1

_Filled = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Extra(msgspec.Struct, frozen=True):
    """What our records have beyond SWE-bench's, under the key "forkyard"."""

    format: int = FORMAT
    build: Choices = Choices()


class _Record(msgspec.Struct):
    repo: _Filled
    base_commit: _Filled
    patch: _Filled
    FAIL_TO_PASS: str | tuple[str, ...]
    PASS_TO_PASS: str | tuple[str, ...] = ()
    test_patch: str = ""
    problem_statement: str = ""
    image: str = ""
    docker_image: str = ""
    eval_script: str = ""
    forkyard: Extra = Extra()


def task_of(entry: Entry, places: Places, *, prebuilt: bool = False) -> RepositoryTask:
    """Raises InputError."""
    given = {key: value for key, value in entry.fields.items() if value is not None}
    record = shaped(given, _Record, "The record")
    if record.forkyard.format > FORMAT:
        raise InputError(f"The record has format {record.forkyard.format}.", "Upgrade forkyard.")
    if not (targets := _ids(record.FAIL_TO_PASS, "FAIL_TO_PASS")):
        raise InputError("FAIL_TO_PASS is empty, so doing nothing would resolve it.")
    image = record.image or record.docker_image
    if prebuilt and not image:
        raise InputError("The record names no `image`.")
    return RepositoryTask(
        id=entry.id,
        instruction=record.problem_statement,
        place=entry.place,
        commit=Commit(
            record.repo.strip(), record.base_commit.strip(), places, record.forkyard.build
        ),
        patch=record.patch,
        test_patch=record.test_patch,
        targets=targets,
        guards=tuple(n for n in _ids(record.PASS_TO_PASS, "PASS_TO_PASS") if n not in targets),
        prebuilt=Prebuilt(image, record.eval_script) if prebuilt else None,
        created_at=str(given.get("created_at", "")),
        version=str(given.get("version", "")),
    )


def record_of(task: RepositoryTask) -> dict[str, Any]:
    """As `swebench` loads it. Its lists are JSON text, as in the published sets."""
    return {
        "repo": task.commit.repo,
        "instance_id": task.id,
        "base_commit": task.commit.id,
        "patch": task.patch,
        "test_patch": task.test_patch,
        "problem_statement": task.instruction,
        "hints_text": task.hints,
        "created_at": task.created_at,
        "version": task.version,
        "FAIL_TO_PASS": json.dumps(task.targets),
        "PASS_TO_PASS": json.dumps(task.guards),
        "environment_setup_commit": task.commit.id,
        "forkyard": msgspec.to_builtins(Extra(FORMAT, task.commit.choices)),
    }


def _ids(listed: str | tuple[str, ...], key: str) -> tuple[str, ...]:
    if isinstance(listed, str):
        try:
            listed = shaped(json.loads(listed.strip() or "[]"), tuple[str, ...], key)
        except (ValueError, RecursionError):
            raise InputError(f"{key} is neither a list nor the JSON text of one.") from None
    return tuple(dict.fromkeys(filter(str.strip, listed)))

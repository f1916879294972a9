"""Runs a checkpoint's command, and reads the reward that it writes as Harbor's verifiers do."""

import json
import math
import os
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from forkyard import progress, text
from forkyard.errors import HostError
from forkyard.sandbox.sandbox import Sandbox
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.task import Verifier

FOLDER = "/logs/verifier"
_FILES = ("reward.json", "reward.txt")
_LONGEST = 2**20


class Ran(NamedTuple):
    """`score` is None if a command that had to write a reward wrote none."""

    score: float | None
    scores: dict[str, float]
    log: str

    @property
    def last_line(self) -> str:
        return self.log.strip().rpartition("\n")[2][:300]


def run(box: Sandbox, point: Checkpoint, verifier: Verifier) -> Ran:
    """Raises HostError for whatever says nothing of the attempt."""
    _clear(box)
    progress.step(f"Running {point.name}")
    command = box.command(point.run or "", variables=verifier.variables, user=verifier.user)
    with progress.output() as hear:
        result = box.run(command, timeout=verifier.seconds, on_stdout=hear, on_stderr=hear)
    scores, log = _written(box, point), result.stdout + result.stderr
    score = _overall(scores) if scores else float(result.exit_code == 0)
    if result.out_of_memory and not (scores and score >= 1):
        raise HostError(f"{point.name} ran out of memory.", "Raise the task's memory_mb.")
    if result.timed_out and point.needs_reward:
        raise HostError(f"{point.name} did not end in {verifier.seconds:g} s.")
    is_silent = point.needs_reward and not scores
    scores.pop("reward", None)
    return Ran(None if is_silent else score, scores, log)


def _overall(scores: dict[str, float]) -> float:
    return scores["reward"] if "reward" in scores else fmean(scores.values())


def _clear(box: Sandbox) -> None:
    folder = box.connection.open(FOLDER, os.O_CREAT | os.O_DIRECTORY)
    try:
        with suppress(PermissionError):
            os.fchmod(folder, 0o777)
        for name in _FILES:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
    finally:
        os.close(folder)


def _written(box: Sandbox, point: Checkpoint) -> dict[str, float]:
    for name in _FILES:
        try:
            content = text.decode(box.read(f"{FOLDER}/{name}", _LONGEST))
            found = json.loads(content) if name.endswith(".json") else float(content)
            table = found if isinstance(found, dict) else {"reward": found}
            if table and all(map(math.isfinite, table.values())):
                return {key: float(value) for key, value in table.items()}
        except FileNotFoundError:
            continue
        except (OSError, ValueError, TypeError, OverflowError, RecursionError):
            pass
        raise HostError(f"{point.name} wrote a {name} that is not a number, or a table of them.")
    return {}

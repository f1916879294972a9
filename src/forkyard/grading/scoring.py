"""Scores checkpoints, and adds them up."""

import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from forkyard import progress, text
from forkyard.errors import HostError, InputError
from forkyard.grading import rehearsal
from forkyard.grading.grade import Check, Grade, Question, Rules
from forkyard.linux.patterns import Exclusions
from forkyard.sandbox.sandbox import Sandbox
from forkyard.sandbox.writable import Change
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.task import TESTS, FolderTask

_LARGEST_FILE = 16 * 2**20
_HARMLESS = ("/tmp", "/var/tmp", "/var/log", "/var/cache", "/logs", "**/.cache", "**/__pycache__")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Scene:
    """An attempt's files, and how they differ from those that it was given."""

    box: Sandbox
    task: FolderTask
    changes: Sequence[Change]
    rules: Rules

    def look(self, point: Checkpoint) -> Check:
        """Score a checkpoint that runs nothing."""
        if point.judge is not None:
            return self._judged(point)
        fault = self._strays(point) if point.file is None else self._fault(point, point.file)
        return check(point, float(not fault), fault)

    def _fault(self, point: Checkpoint, path: str) -> str:
        try:
            content = text.decode(self.box.read(path, _LARGEST_FILE))
        except (FileNotFoundError, NotADirectoryError):
            return "" if point.absent else f"there is no {path}"
        except OSError as error:
            return f"{path} is there" if point.absent else f"{path}: {error.strerror}"
        if point.absent:
            return f"{path} is there"
        if point.equals is not None and content.strip() != point.equals.strip():
            return f"{path} is not as expected"
        if point.contains is not None and point.contains not in content:
            return f"{path} lacks {point.contains!r}"
        is_unlike = point.matches is not None and not re.search(point.matches, content, re.M)
        return f"{path} does not match {point.matches!r}" if is_unlike else ""

    def _strays(self, point: Checkpoint) -> str:
        """The changes that no pattern allows."""
        directory = self.box.environment.directory
        written = (re.split("^(!?)", line, maxsplit=1)[1:] for line in point.may_change or ())
        patterns = [sign + posixpath.join(directory, pattern) for sign, pattern in written]
        allowed = Exclusions([*_HARMLESS, *patterns])
        paths = rehearsal.leaves([change.path for change in self.changes])
        strays = [path for path in paths if not allowed.exclude(path.lstrip("/"))]
        others = f" and {len(strays) - _MOST_NAMED} more" * (len(strays) > _MOST_NAMED)
        return f"it changed {', '.join(strays[:_MOST_NAMED])}{others}" if strays else ""

    def _judged(self, point: Checkpoint) -> Check:
        if (judge := self.rules.judge) is None:
            return check(point, None, "no judge was given")
        progress.step(f"Asking the judge of {point.name}")
        asked = self.task.instruction, point.judge or "", self.task.rubric
        unread: list[OSError] = []

        def read(path: str) -> bytes:
            try:
                return self.box.read(path)
            except OSError as error:
                unread.append(error)
                raise

        try:
            score = judge(Question(*asked, self.rules.transcript, self.changes, read))
        except OSError as error:
            if error in unread and not str(error.filename).startswith(f"{TESTS}/"):
                return check(point, 0.0, f"{error.filename}: {error.strerror}")
            raise HostError(f"The judge of {point.name} failed: {error}.") from error
        if not (isinstance(score, int | float) and 0 <= score <= 1):
            raise InputError(f"The judge gave {score!r} for {point.name}.", "Give 0 to 1.")
        return check(point, float(score), "")


def check(point: Checkpoint, score: float | None, note: str) -> Check:
    """A checkpoint's result."""
    weight = 0.0 if point.cap else point.weight
    return Check(point.name, point.kind, score, weight, note.encode(errors="replace").decode())


def total(task: FolderTask, checks: Sequence[Check]) -> Grade:
    """The reward is over what was graded. It is resolved only if the rest could not spoil that."""
    pairs = list(zip(task.checkpoints, checks, strict=True))
    caps = [each.score for point, each in pairs if point.cap]
    cap = min((each for each in caps if each is not None), default=math.inf)
    mean, least = _mean(checks), _mean(checks, ungraded=0.0) or 0.0
    reward = None if mean is None else min(mean, cap)
    resolved = None not in caps and min(least, cap) >= task.threshold
    tags = {tag: [c for p, c in pairs if tag in p.tags] for point, _ in pairs for tag in point.tags}
    capabilities = dict.fromkeys(task.tags, reward) | {t: _mean(c) for t, c in tags.items()}
    worst = min(checks, key=lambda each: 0.999 if each.score is None else each.score)
    return Grade(
        reward,
        resolved,
        cause=""
        if resolved
        else f"{worst.name}: {worst.note or f'it scores {worst.score or 0:g}'}",
        checks=tuple(checks),
        ungraded=tuple(each.name for each in checks if each.score is None),
        capabilities={tag: score for tag, score in capabilities.items() if score is not None},
    )


def _mean(checks: Sequence[Check], ungraded: float | None = None) -> float | None:
    scored = [
        (c.weight, s) for c in checks if (s := ungraded if c.score is None else c.score) is not None
    ]
    weight = sum(weight for weight, _ in scored)
    return round(sum(w * score for w, score in scored) / weight, 9) if weight else None

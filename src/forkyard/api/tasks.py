"""`forkyard.load_tasks` and `forkyard.grade`."""

import os
from collections.abc import Sequence
from pathlib import Path

from forkyard import progress
from forkyard.api.failures import explained
from forkyard.api.sandbox import Sandbox
from forkyard.errors import InputError
from forkyard.grading import attempts
from forkyard.grading.grade import Grade, Judge, Rules
from forkyard.store.store import Store
from forkyard.tasks.loading import Loader
from forkyard.tasks.predictions import Prediction
from forkyard.tasks.task import Problem, Task


def load_tasks(
    path: str | os.PathLike[str],
    *,
    repos: str | os.PathLike[str] | None = None,
    prebuilt: bool = False,
    base: str | None = None,
    skip_bad: bool = False,
) -> list[Task]:
    """Read a file of records, a task's folder, or a folder of tasks. Nothing is built yet.

    `repos` holds clones as OWNER/NAME. With `prebuilt`, a record's image stands in for a build.
    `base` is the environment for formats that name none. A malformed task raises InputError, or
    with `skip_bad` is left out with a warning.
    """
    clones = Path(repos).expanduser().absolute() if repos else None
    with explained():
        found = Loader(clones, prebuilt, base).load(Path(path))
    problems = [each for each in found if isinstance(each, Problem)]
    if problems and not skip_bad:
        others = f" ({len(problems) - 1} more are bad.)" * (len(problems) > 1)
        raise InputError(f"{problems[0]}{others}", "Correct it, or pass skip_bad=True.")
    for problem in problems:
        progress.warn(str(problem))
    return [each for each in found if isinstance(each, Task)]


def grade(
    task: Task,
    attempt: Sandbox | str | bytes,
    *,
    whole_suite: bool = False,
    online: bool = False,
    judge: Judge | None = None,
    transcript: Sequence[object] = (),
) -> Grade:
    """Grade a sandbox as it is now, a patch, or a completion. A sandbox goes on unharmed.

    With `whole_suite`, a repository's other tests must not break. `online` gives a folder's
    verifier a build's network. `judge` scores the checkpoints that need one, and it and the
    verifier get the `transcript`.

    Whatever is not the attempt's doing raises a ForkyardError, and is never a reward of 0.
    """
    if not isinstance(task, Task):
        raise InputError(f"{task!r} is not a task.", "Give one from load_tasks.")
    rules = Rules(whole_suite, online, judge, transcript)
    with explained():
        if isinstance(attempt, Sandbox):
            return attempts.of_sandbox(task, attempt._box, rules)
        if not isinstance(attempt, str | bytes):
            raise InputError(
                f"{attempt!r} is not a Sandbox or text.", "An AsyncSandbox has grade as a method."
            )
        text = attempt.decode(errors="surrogateescape") if isinstance(attempt, bytes) else attempt
        return attempts.of_prediction(Store.open(), task, Prediction(task.id, text=text), rules)

"""Grades any attempt at any kind of task."""

import errno
from contextlib import ExitStack

from msgspec.structs import replace

from forkyard.errors import InputError
from forkyard.grading import flags, patches, preparing, repositories
from forkyard.grading.grade import Grade, Rules
from forkyard.sandbox import patch
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.tasks.predictions import Prediction
from forkyard.tasks.task import CompletionTask, FolderTask, RepositoryTask, Task


def environment(store: Store, task: Task) -> Environment:
    """What an attempt starts from. It is built when it is first asked for."""
    if isinstance(task, RepositoryTask):
        return preparing.prepared(store, task).environment
    if isinstance(task, FolderTask):
        from forkyard.grading import venue

        return venue.environment(store, task)
    raise _no_sandbox(task)


def of_sandbox(task: Task, box: Sandbox, rules: Rules) -> Grade:
    """The sandbox goes on unharmed."""
    if isinstance(task, FolderTask):
        from forkyard.grading import folders

        return folders.grade(task, box, rules)
    if not isinstance(task, RepositoryTask):
        raise _no_sandbox(task)
    proof = preparing.prepared(box.store, task)
    try:
        made, large = patches.without_large_files(_patch(box, proof.environment))
        found = repositories.grade(box.store, task, proof, made, whole_suite=rules.whole_suite)
    except repositories.Misfit as error:  # Here, that is the attempt's own doing.
        return Grade(0.0, False, cause=error.cause)
    return replace(found, flags=(*found.flags, *flags.lines(dict.fromkeys(large, "large"))))


def _patch(box: Sandbox, start: Environment) -> bytes:
    try:
        return patch.of(box, start)
    except OSError as error:
        if error.errno == errno.EFBIG:
            raise repositories.Misfit("Its changes are too large to make a patch of.") from None
        raise


def of_prediction(store: Store, task: Task, prediction: Prediction, rules: Rules) -> Grade:
    """Raises InputError for one that does not fit its task."""
    form, text = prediction.form, prediction.text
    if isinstance(task, CompletionTask) and form != "script":
        from forkyard.grading import completions

        return completions.grade(store, task, task.golden if form == "gold" else text)
    if isinstance(task, FolderTask) and form != "completion":
        return replace(_in_a_folder(store, task, prediction, rules), patch=text)
    if isinstance(task, RepositoryTask) and form == "script":
        with Sandbox(store, environment(store, task)) as box:
            box.run(text, timeout=store.settings.step_timeout)
            return of_sandbox(task, box, rules)
    if isinstance(task, RepositoryTask) and form != "completion":
        proof = preparing.prepared(store, task)
        diff = (task.patch if form == "gold" else text).encode(errors="surrogateescape")
        return repositories.grade(store, task, proof, diff, whole_suite=rules.whole_suite)
    raise InputError(f"A model_{form} is no answer to {task.id}.")


def _in_a_folder(store: Store, task: FolderTask, prediction: Prediction, rules: Rules) -> Grade:
    from forkyard.grading import folders, venue

    with ExitStack() as stack:
        box = venue.start(store, task, stack, online=rules.online)
        if prediction.form == "gold":
            folders.solve(task, box)
        elif prediction.form == "script":
            folders.act(task, box, prediction.text)
        elif problem := patches.apply(box, prediction.text, box.environment.directory):
            raise repositories.Misfit(f"The patch does not apply: {problem}.")
        return folders.grade(task, box, rules)


def _no_sandbox(task: Task) -> InputError:
    return InputError(f"{task.id} has no sandbox.", "Grade its completion, as text.")

"""What `Sandbox(task)` starts."""

from contextlib import ExitStack

from forkyard.errors import InputError
from forkyard.grading import attempts
from forkyard.sandbox.limits import Limits
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.tasks.task import FolderTask, Task


def has_services(task: Task) -> bool:
    """Whether it has a Compose file. Raises InputError for what is no task."""
    if not isinstance(task, Task):
        raise InputError(f"{task!r} is not an environment's name, or a task.")
    return isinstance(task, FolderTask) and task.setting.compose is not None


def setting(store: Store, task: Task, asked: Limits) -> tuple[Environment, Limits]:
    """Its environment, and the limits with its own memory unless another was asked for."""
    own = task.setting.memory if isinstance(task, FolderTask) else None
    return attempts.environment(store, task), asked._replace(memory=asked.memory or own)


def compose(store: Store, task: Task, *, is_plain: bool) -> tuple[Sandbox, ExitStack]:
    """Its main service's sandbox, and what ends them all."""
    from forkyard.grading import venue

    assert isinstance(task, FolderTask)
    if not is_plain:
        raise InputError(f"The Compose file of {task.id} settles its sandbox's options.")
    with ExitStack() as stack:
        return venue.start(store, task, stack), stack.pop_all()

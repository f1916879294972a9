import pytest

from forkyard.images.executor import Executor
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Run, Serve, Variables
from forkyard.sandbox.sandbox import Sandbox

APP = Run("Writing the app", "echo 'echo $WORD $(id -un) >/dev/shm/up; exec sleep 600' >/app")
SERVE = Serve("app", "sh /app", ready="test -s /dev/shm/up", user="nobody")


@pytest.fixture
def executor(store, base):
    with store.workspace() as workspace:
        executor = Executor(workspace, base, None)
        for step in (APP, Variables({"WORD": "hello"})):
            executor.apply(step)
        yield executor


def test_a_service_runs_in_every_sandbox_but_those_of_steps(store, executor):
    executor.apply(SERVE)
    executor.apply(Run("Looking", "test ! -e /dev/shm/up; id -un >/tmp/who", user="daemon"))
    with Sandbox(store, executor.environment) as box, box.fork() as child:
        assert child.run("cat /dev/shm/up /tmp/who").stdout == "hello nobody\ndaemon\n"


def test_a_service_that_cannot_start_is_a_failed_step(executor):
    before = executor.environment
    with pytest.raises(StepFailed, match="status 3: last") as failure:
        executor.apply(Serve("app", "echo first; echo last; sleep 0.1; exit 3", ready=80))
    assert (failure.value.log, executor.environment) == ("first\nlast", before)


def test_so_is_a_step_that_breaks_one(executor):
    executor.apply(SERVE)
    before = executor.environment
    with pytest.raises(StepFailed, match="Tidying failed"):
        executor.apply(Run("Tidying", "rm /app"))
    assert executor.environment == before

import asyncio
import inspect
import os
import random

import pytest

import forkyard
from forkyard import AsyncSandbox
from forkyard.api.asynchronous import _Options

NOTHING_SLEEPS = "while grep -qx sleep /proc/[0-9]*/comm; do :; done"


def within_a_loop(test):
    def run(own_store):
        asyncio.run(asyncio.wait_for(test(own_store), 120))
        assert list(own_store.work.iterdir()) == []

    return run


def public(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def test_it_mirrors_the_blocking_classes():
    assert public(AsyncSandbox) == public(forkyard.Sandbox) | {"run_tests", "grade"}
    assert public(forkyard.AsyncProcess) == public(forkyard.Process)
    for name in public(forkyard.Sandbox) - {"limits", "network_log"}:
        ours, theirs = (getattr(cls, name) for cls in (AsyncSandbox, forkyard.Sandbox))
        assert inspect.signature(ours).parameters == inspect.signature(theirs).parameters
    options = list(inspect.signature(forkyard.Sandbox).parameters)[1:]
    assert list(_Options.__annotations__) == options


@within_a_loop
async def test_the_whole_round(store):
    async with AsyncSandbox("base", memory="1G") as box:
        await box.run("cd /usr")
        await box.write("f", "parent")
        async with box.fork() as child:
            assert await child.read("/usr/f") == b"parent"
            assert [change.path for change in await child.diff()] == ["/usr/f"]
            await child.snapshot("saved")
        await box.reset()
        assert await box.diff() == [] and box.limits["memory"].value == 2**30
    saved = await AsyncSandbox("saved")
    child = await asyncio.create_task(saved.fork())
    assert (await child.run(["cat", "f"])).stdout == "parent"
    await asyncio.gather(saved.close(), child.close(), child.close())


@within_a_loop
async def test_many_commands_wait_at_once_and_strings_keep_their_order(store):
    async with AsyncSandbox() as box:
        meet = "touch /$0.here; until [ $(ls /*.here | wc -l) = 50 ]; do sleep 0.2; done"
        await asyncio.gather(*(box.run(["sh", "-c", meet, str(n)]) for n in range(50)))
        results = await asyncio.gather(*(box.run("echo $((n++))") for _ in range(20)))
        assert [int(result.stdout) for result in results] == list(range(20))


@within_a_loop
async def test_cancelling_kills_the_command_and_keeps_the_sandbox(store):
    async with AsyncSandbox() as box:
        await box.run("export A=1")
        for command in ("echo; sleep 600", ["sh", "-c", "echo; sleep 600"]):
            started = asyncio.Event()
            task = asyncio.create_task(box.run(command, on_stdout=lambda _, s=started: s.set()))
            await started.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert (await box.run(f"{NOTHING_SLEEPS}; echo $A")).stdout == "1\n"


@within_a_loop
async def test_a_queued_command_that_is_cancelled_never_runs(store):
    async with AsyncSandbox() as box:
        first = asyncio.create_task(box.run("until [ -e /go ]; do sleep 0.01; done"))
        await asyncio.sleep(0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(box.run("touch /ran"), 0.05)
        await box.write("/go", "")
        assert (await first).exit_code == 0 and len(await box.diff()) == 1


@within_a_loop
async def test_cancellation_at_any_moment_leaves_nothing(store):
    async def episode():
        async with AsyncSandbox() as box:
            await box.run("echo >/f")
            async with box.fork() as child:
                await child.reset()
                await child.run("sleep 600")

    (await AsyncSandbox())._box.close()
    rng, before = random.Random(0), len(os.listdir("/proc/self/fd"))
    for _ in range(60):
        task = asyncio.create_task(episode())
        for _ in range(rng.randint(1, 3)):
            await asyncio.sleep(rng.random() * 0.03)
            task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert list(store.work.iterdir()) == []
    assert len(os.listdir("/proc/self/fd")) <= before


@within_a_loop
async def test_a_background_process(store):
    heard = []

    async def hear(data):
        heard.append(data)

    async with AsyncSandbox() as box:
        process = await box.start(["cat"], on_stdout=hear)
        assert (await process.read(0.01), await process.wait(0.01)) == (b"", None)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(process.wait(), 0.01)
        await process.write("a")
        assert await process.read() == b"a"
        await process.close_stdin()
        assert (await process.wait()).stdout == "a" and heard == [b"a"]


@within_a_loop
async def test_one_that_has_not_started_says_so(store):
    with pytest.raises(forkyard.InputError, match="Await"):
        await AsyncSandbox().run("true")
    with pytest.raises(forkyard.InputError, match="no environment"):
        await AsyncSandbox("missing")


@within_a_loop
async def test_a_listener_may_close_the_sandbox_but_not_queue_behind_itself(store):
    async with AsyncSandbox() as box:
        with pytest.raises(forkyard.InputError, match="listener"):
            await box.run("echo", on_stdout=lambda _: box.run("true"))
        with pytest.raises(forkyard.SandboxClosed):
            await box.run("echo; sleep 600", on_stdout=lambda _: box.close())

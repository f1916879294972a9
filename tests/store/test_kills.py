"""Builds, snapshots, forks and collections share a store, and are killed at random moments."""

import os
import random
import signal
import subprocess
import sys
import time

from commandline import eventually

import forkyard
from forkyard.store.collection import collect

PRELUDE = """
import itertools, os, sys, forkyard
from forkyard.store.store import Store
store = Store.open()
print(store.launcher._pid, *{folder for folder, _ in store.launcher.cgroups.values()}, flush=True)

def fill(number):
    return f"cd /srv; for n in $(seq 30); do echo {number}$n >$n; done; sha1sum $PWD/* >/sum"

def check(box):
    assert box.run("sha1sum -c /sum").stdout.count("OK") == 30
"""
BUILDER = """
from forkyard.images.executor import Executor
from forkyard.recipes.recipe import Checkout, Run
from forkyard.sources.locate import locate
for number in itertools.count():
    with store.workspace() as workspace:
        cache = store.cache("sources")
        source = locate(sys.argv[1], rev=None, cache=cache, settings=store.settings)
        executor = Executor(workspace, store.index.find("base").environment, source)
        steps = Checkout("demo", source.digest), Run("fill", fill(number % 3)), Run("a", "ls >/a")
        for step in steps:
            executor.apply(step)
        store.index.tag("built", executor.environment)
    print(flush=True)
"""
# Its environment has no name and its mirrors no owner but itself, so only its pins protect them.
FORKER = """
from forkyard.sandbox import writable
writable.SMALL = 0
for number in itertools.count():
    with forkyard.Sandbox() as box:
        box.run(fill(number))
        box.snapshot("saved")
        box.snapshot(name := f"passing-{os.getpid()}")
    box = forkyard.Sandbox(name)
    store.index.untag(name)
    for depth in range(3):
        with box:
            check(box)
            box.run(fill(depth))
            box = box.fork()
    with box:
        check(box)
        box.reset()
        check(box)
    print(flush=True)
"""
COLLECTOR = """
from forkyard.store.collection import collect
import pytest

pytestmark = pytest.mark.slow
while True:
    collect(store)
    print(flush=True)
"""


def test_nothing_is_lost_and_nothing_is_left(own_store, tmp_path):
    rng, cgroups = random.Random(0), []
    (tmp_path / "README").write_text("a project")
    for _ in range(4):
        workers = [
            subprocess.Popen(
                [sys.executable, "-c", PRELUDE + job, tmp_path], stdout=subprocess.PIPE
            )
            for job in (BUILDER, BUILDER, FORKER, FORKER, COLLECTOR, COLLECTOR)
        ]
        try:
            introductions = [worker.stdout.readline().split() for worker in workers]
            assert all(worker.stdout.readline() for worker in workers)
        finally:
            for worker in rng.sample(workers, len(workers)):
                time.sleep(rng.random() / 4)
                worker.kill()
                worker.communicate()
        assert [worker.returncode for worker in workers] == [-signal.SIGKILL] * 6
        for launcher, *places in introductions:
            eventually(lambda pid=int(launcher): not os.path.exists(f"/proc/{pid}/exe"))
            cgroups += places
        for name in ("built", "saved"):
            with forkyard.Sandbox(name) as box:
                assert box.run("sha1sum -c /sum").stdout.count("OK") == 30
    assert not any(map(os.path.exists, cgroups))
    collect(own_store)
    named = {layer for entry in own_store.index.entries() for layer in entry.environment.layers}
    assert set(os.listdir(own_store.layers)) == named
    assert os.listdir(own_store.work) == []

"""A thousand idle sandboxes, each with its bash, beside as many of bubblewrap's."""

import os
import resource
import statistics
import subprocess
import time
from contextlib import ExitStack

from measuring import seconds

from figures import gauges
from figures.bench import run
from figures.peers import Bubblewrap
from figures.results import Row, Target
from forkyard import Sandbox

MOST = 1.5e6


def measure(bench):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, hard), hard))
    count = bench.size(1000, quick=50)
    bench.notes.append(
        "Idle sandboxes start under a soft limit of 1,024 descriptors. PSS counts each PID 1 and "
        "its descendants. The fall in MemAvailable also counts the kernel's side and the caller's, "
        "and whatever else the machine does."
    )
    pss, fall = footprint(bench, count, sandboxes)
    bubblewrap = bench.peer(Bubblewrap, bench.files("base"))
    theirs = footprint(bench, count, bubblewraps, bubblewrap) if bubblewrap else (None, None)
    what, peer = f"{count:,} idle sandboxes", "bubblewrap with bash"
    if pss:
        target = Target(f"≤ {MOST / 1e6} MB", pss <= MOST)
        yield Row(f"{what}: PSS of each", pss, peer, theirs[0], "bytes", target=target)
    yield Row(f"{what}: fall in MemAvailable for each", fall, peer, theirs[1], "bytes")
    starts, few = bench.samples["starts"], count // 20
    first, last = statistics.median(starts[:few]), statistics.median(starts[-few:])
    yield Row(f"{what}: start of the last {few}", last, f"the first {few}", first, most=2)


def footprint(bench, count, fill, *arguments):
    """The PSS and the fall in available memory, for each of what `fill` starts."""
    time.sleep(bench.size(5, quick=0.2))  # The kernel frees namespaces late.
    before = gauges.available()
    with ExitStack() as stack:
        pids = fill(bench, stack, count, *arguments)
        fall = (before - gauges.available()) / count
        try:
            return gauges.pss(pids) / count, fall
        except PermissionError:
            bench.notes.append("PSS is left out: only root may read that of a sandbox's PID 1.")
            return None, fall


def sandboxes(bench, stack, count):
    def start():
        run(stack.enter_context(Sandbox()), "true")

    bench.samples["starts"] = [seconds(start) for _ in range(count)]
    time.sleep(0.5)
    return gauges.descendants(gauges.launcher())


def bubblewraps(_, stack, count, bubblewrap):
    launcher = gauges.launcher()
    # They share one input, and end when it closes.
    reading, writing = os.pipe()
    stack.callback(os.close, reading)
    started = stack.enter_context(ExitStack())
    stack.callback(os.close, writing)
    argv = bubblewrap.command("bash", "-c", "echo; read")
    for _ in range(count):
        process = subprocess.Popen(
            argv, stdin=reading, stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"]}
        )
        with started.enter_context(process).stdout as output:
            if not output.readline():
                raise RuntimeError("bubblewrap didn't start.")
    return set(gauges.descendants(os.getpid())) - {launcher, *gauges.descendants(launcher)}

"""The same programs on the host, in a sandbox and in Docker, timed from the inside."""

import random
import statistics
from functools import partial
from pathlib import Path

from measuring import call

import forkyard
from figures.bench import run
from figures.docker import Docker
from figures.peers import Bubblewrap
from figures.results import Row

PROJECT = Path(__file__).with_name("workloads")
NAME, SCRATCH = "workloads", "/var/tmp"
VARIABLES = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": SCRATCH}
WORKLOADS = {
    "cpu": ("CPU work", 120),
    "large_file": ("File I/O", 12),
    "small_files": ("Many small files", 12),
    "suite": ("A test suite", 12),
    "training": ("Training a small network", 18),
}
"""By function in workloads.py: its title and its rounds."""
MOST = {"cpu": 1.02}
RESAMPLES = 5000


def measure(bench):
    prepare(bench)
    legs = start_legs(bench)
    bench.notes.append(
        "Overhead is timed inside a new process for each sample, on the same files in all three. "
        '"The host" is a bubblewrap chroot of those files on the host\'s own file system, without '
        "network: no overlay, no seccomp filter, no cgroup. A ratio is the median of the rounds' "
        "ratios, with its bootstrap 95% interval. File I/O writes and reads 256 MB, and never "
        "syncs, since a sandbox ignores that. The suite is that of `numpy.polynomial`."
    )
    for name, (title, rounds) in WORKLOADS.items():
        contenders = {f"{name}, {leg}": at and partial(timed, at, name) for leg, at in legs.items()}
        medians = bench.turns(bench.size(rounds, quick=2), contenders)
        ours = f"{name}, forkyard"
        for peer, most in (("the host", MOST.get(name)), ("Docker", None)):
            theirs = f"{name}, {peer}"
            interval = legs[peer] and bootstrap(bench.samples[ours], bench.samples[theirs])
            yield Row(title, medians[ours], peer, medians[theirs], most=most, interval=interval)


def prepare(bench):
    """The environment, with this version of the workloads and the bytecode of all they import."""
    if not bench.store.index.find(f"{NAME}-built"):
        built = forkyard.build(str(PROJECT), name=f"{NAME}-built")
        if built.verdict == "failed":
            bench.store.index.untag(built.name)
            raise RuntimeError(f"The workloads didn't build: {built.cause}")
    with forkyard.Sandbox(f"{NAME}-built") as box:
        box.write("/testbed/workloads.py", (PROJECT / "workloads.py").read_bytes())
        for name in ("suite", "training"):
            run(box, f"PYTHONDONTWRITEBYTECODE= python /testbed/workloads.py {name}")
        box.snapshot(NAME)
    bench.callback(bench.store.index.untag, NAME)


def start_legs(bench):
    """For each place, a function from an argument list to its output; None if it is missing."""
    root, scratch = bench.files(NAME), bench.scratch / "host"
    scratch.mkdir()
    bubblewrap, docker = bench.peer(Bubblewrap, root), bench.peer(Docker, root)
    container = docker and docker.container()
    box = bench.enter_context(forkyard.Sandbox(NAME))
    variables = bench.environment(NAME).variables | VARIABLES
    env = ["/usr/bin/env", "-i", "-C", SCRATCH, *(f"{k}={v}" for k, v in variables.items())]
    writable = ["--bind", scratch, SCRATCH]
    return {
        "the host": bubblewrap
        and (lambda argv: call(*bubblewrap.command(*env, *argv, options=writable))),
        "forkyard": lambda argv: run(box, [*env, *argv]),
        "Docker": docker and (lambda argv: call(*docker.within(container, *env, *argv))),
    }


def timed(leg, workload):
    return float(leg(["python", "-B", "/testbed/workloads.py", workload]).split()[-1])


def bootstrap(ours, theirs):
    """The median of the paired ratios, between the ends of its 95% interval."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    draw = random.Random(0).choices
    medians = [statistics.median(draw(ratios, k=len(ratios))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return low, statistics.median(ratios), high

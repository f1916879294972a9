"""Many cycles of start, run, fork and close: what fails, and what grows."""

import gc
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import call

from figures import gauges
from figures.bench import run
from figures.results import Row, Target
from figures.table import amount
from forkyard import ForkyardError, Sandbox

THREADS, SAMPLES = 2, 20

# Allocators and the rest of the machine move these a little. Over 20,000 cycles, the allowances
# come to 50 bytes a cycle for the caller and 500 for the kernel.
ALLOWED = {
    "caller's memory": ("bytes", 1e6),
    "launcher's memory": ("bytes", 0.25e6),
    "kernel's unreclaimable memory": ("bytes", 10e6),
    "kernel's reclaimable slab": ("bytes", None),
    "kernel's cgroups, with dying ones": ("count", 200),
    "cgroup folders": ("count", 0),
    "descriptors": ("count", 0),
    "processes": ("count", 0),
    "mounts": ("count", 0),
    "store on disk": ("bytes", 0),
}


def measure(bench):
    count, samples = bench.size(20_000, quick=200), bench.size(SAMPLES, quick=4)
    share, failures = count // samples // THREADS, Counter()
    with ThreadPoolExecutor(THREADS) as pool:
        # The first batch is extra. It fills the caches and pools that are filled once.
        for batch in range(samples + 1):
            for failed in pool.map(cycles, [share if batch else share // 2] * THREADS):
                failures += failed
            sample(bench)
            print(f"{batch * share * THREADS:,} cycles, {failures.total()} failed", file=sys.stderr)
    bench.notes.append(
        "A cycle starts a sandbox, writes a file through bash, forks, reads the file in the fork "
        f"and closes both; {THREADS} threads share the cycles. The kernel's figures are the whole "
        "machine's: unreclaimable memory is SUnreclaim, Percpu, KernelStack and PageTables."
    )
    bench.notes += [f"{times} cycles failed with `{error}`." for error, times in failures.items()]
    what, target = f"{count:,} cycles", Target("none", not failures)
    yield Row(f"{what}: failures", failures.total(), "", None, "count", target=target)
    for name, (unit, allowed) in ALLOWED.items():
        first, *_, last = bench.samples[name]
        target = None if allowed is None else growth(last - first, allowed, unit)
        yield Row(f"{what}: {name}", last, "after warming up", first, unit, target=target)


def growth(grown, allowed, unit):
    return Target(f"growth ≤ {amount(allowed, unit)}" if allowed else "no growth", grown <= allowed)


def cycles(count):
    failures = Counter()
    for _ in range(count):
        try:
            cycle()
        except (ForkyardError, OSError, RuntimeError) as error:
            failures[" ".join(repr(error).split())] += 1
    return failures


def cycle():
    with Sandbox() as box:
        run(box, "echo kept >/note")
        with box.fork() as fork:
            if run(fork, ["cat", "/note"]) != "kept\n":
                raise RuntimeError("The fork lacks its parent's file.")


def sample(bench):
    gc.collect()
    time.sleep(0.5)  # The kernel frees namespaces late, and the launcher makes its spare.
    for name, value in (ours(bench.store) | kernels()).items():
        bench.samples.setdefault(name, []).append(value)


def ours(store):
    launcher = gauges.launcher()
    places = {folder for folder, _ in store.launcher.cgroups.values()}
    return {
        "caller's memory": gauges.memory("/proc/self/status", "RssAnon", "VmSwap"),
        "launcher's memory": gauges.memory(f"/proc/{launcher}/status", "RssAnon", "VmSwap"),
        "cgroup folders": sum(1 for place in places for _ in os.walk(place)),
        "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in ("self", launcher)),
        "processes": len(gauges.descendants(os.getpid())),
        "mounts": len(Path(f"/proc/{launcher}/mountinfo").read_bytes().splitlines()),
        "store on disk": int(call("du", "-s", "--block-size=1", store.home).split()[0]),
    }


def kernels():
    fixed = "SUnreclaim", "Percpu", "KernelStack", "PageTables"
    return {
        "kernel's unreclaimable memory": gauges.memory("/proc/meminfo", *fixed),
        "kernel's reclaimable slab": gauges.memory("/proc/meminfo", "SReclaimable"),
        "kernel's cgroups, with dying ones": gauges.cgroups(),
    }

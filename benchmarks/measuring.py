"""What the benchmarks share: timing, and the description of the machine."""

import os
import platform
import statistics
import subprocess
import time
from pathlib import Path


def seconds(action):
    """How long a call takes."""
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def call(*argv, **options):
    """Run a program quietly, and return its output. Stops the benchmark if it fails."""
    done = subprocess.run(
        list(map(str, argv)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    if done.returncode:
        raise SystemExit(f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def interleaved(rounds, contenders):
    """Each contender's median. They take turns, so that the machine's drift hits all alike."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return {name: statistics.median(values) for name, values in samples.items()}


def machine():
    """One line on where the figures come from."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if "model name" in line), "")
    user = "root" if os.geteuid() == 0 else "an ordinary user"
    return (
        f"{os.cpu_count()} cores ({model or platform.machine()}), Linux {platform.release()}, "
        f"Python {platform.python_version()}, as {user}"
    )

"""Forks of a sandbox that has written a gigabyte, beside a small fork."""

from functools import partial

from figures.bench import first_result, run
from figures.fork import CHANGE, changed
from figures.results import Row
from figures.table import amount
from forkyard import Sandbox

MOST = {32: 2, 20_000: 15}
"""By the number of files, how many small forks a second fork may cost."""
LATER = 5


def measure(bench):
    small = partial(first_result, changed(bench, "base").fork, ["true"])
    size, parents = bench.size(10**9, quick=32 * 10**6), bench.size(3, quick=1)
    bench.notes.append(
        f"A first and a second fork are medians over {parents} parents. Each changes 100 KB in 10 "
        "files before every fork but the first, as the small fork's parent has."
    )
    for files, most in MOST.items():
        files = bench.size(files, quick=min(files, 1000))
        for _ in range(parents):
            for kind, seconds in forks(size, files, small):
                bench.samples.setdefault(f"{kind}, {files}", []).append(seconds)
        peer = "a small fork", bench.median(f"small, {files}")
        for kind in ("First", "Second", "Later"):
            what = f"{kind} fork after {amount(size, 'bytes')} in {files:,} files"
            median = bench.median(f"{kind}, {files}")
            yield Row(what, median, *peer, most=None if kind == "First" else most)


def forks(size, files, small):
    """The kind and the seconds of each fork of one new parent, and of the small ones between."""
    with Sandbox() as parent:
        write = f"head -c {size} /dev/urandom | split -a 4 -b {size // files} - /written/"
        run(parent, f"mkdir /written && {write}")
        yield "First", first_result(parent.fork, ["true"])
        for kind in ("Second", *["Later"] * LATER):
            run(parent, CHANGE)
            yield "small", small()
            yield kind, first_result(parent.fork, ["true"])

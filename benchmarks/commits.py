"""Several commits of each repository: with memory, without it, and as Docker images.

    python benchmarks/commits.py LIST CLONES FOLDER [--commits N] [--apart N]

LIST and CLONES are as for corpus.py. FOLDER gets a store of its own. Docker needs root, and runs
the projects' build scripts on the host's network: list only repositories that you trust.
"""

import argparse
import os
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from figures.bench import Bench
from measuring import call, machine
from msgspec.structs import replace
from repositories import rows
from repositories.dockerfiles import Images

import forkyard
from forkyard import progress
from forkyard.builder.search import TRYING
from forkyard.store.collection import collect

FOUNDATION = 4
"""The layers that count as cached: base, compilers, interpreter and its bytecode."""


def revisions(row, count, apart):
    """The listed commit, and those before it."""
    return [f"{row.commit}~{apart * n}" for n in range(count)]


def megabytes(*folders):
    """Files with several links count once."""
    existing = filter(os.path.exists, folders)
    return int(call("du", "--summarize", "--total", "--block-size=1", *existing).split()[-2]) / 1e6


def build(store, row, revision, name):
    """A build's figures."""
    steps = []

    def listen(level, message):
        if level == progress.STEP:
            steps.append((time.perf_counter(), message))

    layers, cache = [store.layers, store.pool], store.home / "cache"
    before = megabytes(*layers), megabytes(*layers, cache)
    with progress.listening(listen):
        built = forkyard.build(row.clone, rev=revision, name=name)
    spans = pairwise([*steps, (time.perf_counter(), "")])
    testing = sum(end - start for (start, step), (end, _) in spans if step.startswith("Running "))
    return Counter(
        builds=1,
        verified=built.verdict == "verified",
        attempts=1 + sum(step.startswith(TRYING) for _, step in steps),
        seconds=built.seconds,
        building=built.seconds - testing,
        disk=megabytes(*layers) - before[0],
        with_downloads=megabytes(*layers, cache) - before[1],
    )


def start_afresh(store):
    """Leave only the base and the interpreters."""
    for entry in store.index.entries():
        if entry.name.startswith("measured"):
            environment = entry.environment
            foundation = replace(environment, layers=environment.layers[:FOUNDATION])
            store.index.tag(f"foundation-{foundation.layers[-1]}", foundation)
            store.index.untag(entry.name)
    collect(store, downloads=True)
    (store.home / "memory.sqlite").unlink(missing_ok=True)


def series(store, listed, arguments, images=None):
    """Sums for first commits and for later ones. Only what installs is set beside Docker."""
    start_afresh(store)
    sums = {"first": Counter(), "later": Counter()}
    for row in listed:
        for number, revision in enumerate(revisions(row, arguments.commits, arguments.apart)):
            name = f"measured-{row.clone.name}-{number}"
            found = build(store, row, revision, name)
            environment = store.index.find(name).environment
            if not environment.verification.installed:
                found = Counter({key: found[key] for key in ("builds", "attempts", "seconds")})
            elif images:
                image = images.imported(environment.layers[:FOUNDATION])
                before = megabytes(images.folder)
                found["docker"] = images.build(image, environment)
                found["docker disk"] = megabytes(images.folder) - before
            print(row.repo, number, dict(found), flush=True)
            sums["later" if number else "first"].update(found)
    return sums | {"all": sums["first"] + sums["later"]}


def report(on, off):
    print(f"\n{machine()}\n\n| Commits | Memory | Verified | Attempts | Time |\n{'|---' * 5}|")
    for label, sums in (("off", off["later"]), ("on", on["later"])):
        counts = f"{sums['verified']} | {sums['attempts']} | {sums['seconds']:.0f} s"
        print(f"| {sums['builds']} later | {label} | {counts} |")
    print("\n| Commits | Time | Docker | Ratio | Disk | Docker | Ratio | With downloads |")
    print("|---" * 8 + "|")
    for label, sums in on.items():
        ours, theirs = sums["building"], sums["docker"]
        disk, image = sums["disk"], sums["docker disk"]
        print(
            f"| {sums['builds']} {label} | {ours:.0f} s | {theirs:.0f} s | {ours / theirs:.0%}"
            f" | {disk:.0f} MB | {image:.0f} MB | {disk / image:.0%}"
            f" | {sums['with_downloads'] / image:.0%} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("list", "clones", "folder"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--commits", type=int, default=5)
    parser.add_argument("--apart", type=int, default=2)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ["FORKYARD_HOME"] = str(arguments.folder / "store")
    listed = rows.read(arguments.list, arguments.clones)
    with Bench(arguments.folder, quick=False) as bench:
        os.environ["FORKYARD_BUILD_MEMORY"] = "false"
        for row in listed:  # This fetches the interpreters.
            forkyard.build(row.clone, rev=row.commit, name=f"measured-{row.clone.name}")
        off = series(bench.store, listed, arguments)
        os.environ["FORKYARD_BUILD_MEMORY"] = "true"
        on = series(bench.store, listed, arguments, Images(bench))
    report(on, off)


if __name__ == "__main__":
    main()

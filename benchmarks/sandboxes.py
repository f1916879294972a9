"""How sandboxes start, fork, idle and work, each figure beside a peer in the same run.

    python benchmarks/sandboxes.py FOLDER [PART...] [--quick]

Measures the parts named, or else those that have no results in FOLDER yet. Then prints the table of
all results and draws FOLDER/sandboxes.svg. FOLDER also keeps a store, with the two environments
that take a download; it needs 8 GB while the parts run.

The peers are bubblewrap, Podman and a Docker engine that the benchmark starts for itself, as root.
A part goes on without a peer that is missing.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

from figures import chart, command, cycles, fork, idle, overhead, refork, results, start, table
from figures.bench import Bench
from measuring import machine

PARTS = {
    "start": start,
    "fork": fork,
    "refork": refork,
    "command": command,
    "idle": idle,
    "cycles": cycles,
    "overhead": overhead,
}


def measure(name, folder, quick, saved):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    started = time.monotonic()
    with Bench(folder, quick) as bench:
        rows = list(PARTS[name].measure(bench))
    took = time.monotonic() - started
    results.save(saved, results.Part(machine(), took, rows, bench.notes, bench.samples))
    print(f"{name} took {took:.0f} s", file=sys.stderr)


def measure_apart(name, *arguments):
    """In a new process, so that no part inherits another's heap, launcher or limits."""
    print(f"Measuring {name}", file=sys.stderr)
    process = multiprocessing.get_context("spawn").Process(target=measure, args=(name, *arguments))
    process.start()
    try:
        process.join()
    except SystemExit:
        process.terminate()
        raise
    return process.exitcode == 0


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", metavar="FOLDER", type=lambda path: Path(path).resolve())
    parser.add_argument("parts", metavar="PART", nargs="*", help=", ".join(PARTS))
    parser.add_argument(
        "--quick", action="store_true", help="only show that it works; results go to FOLDER/quick"
    )
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    return arguments


def main():
    arguments = parse()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    os.environ["FORKYARD_HOME"] = str(arguments.folder / "store")
    output = arguments.folder / "quick" if arguments.quick else arguments.folder
    output.mkdir(parents=True, exist_ok=True)
    saved = {name: output / f"{name}.json" for name in PARTS}
    failed = [
        name
        for name in arguments.parts or [name for name in PARTS if not saved[name].exists()]
        if not measure_apart(name, arguments.folder, arguments.quick, saved[name])
    ]
    parts = [results.load(p) for name, p in saved.items() if p.exists() and name not in failed]
    if arguments.quick:
        print("A quick run, with few rounds and small sizes: its figures mean nothing.\n")
    print(table.markdown(parts))
    if bars := [bar for part in parts for row in part.rows for bar in row.bars()]:
        (output / "sandboxes.svg").write_text(chart.svg(bars))
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()

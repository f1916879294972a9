"""How many of a list's repositories the builder gets to collect and to verify, beside two peers.

    python benchmarks/corpus.py LIST CLONES FOLDER [--sets light unseen heavy] [--jobs N]

LIST is a TSV file with the columns repo, commit and repo2run_collected. CLONES holds each
repository as OWNER/NAME. FOLDER gets the results so far; a second run goes on from there.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from measuring import machine
from repositories import plain, rows, weight

SETS = {
    "light": ("light", slice(0, 60)),
    "unseen": ("light", slice(60, 80)),
    "heavy": ("heavy", slice(0, 8)),
}
WEIGHED_AT_ONCE = 10


def take(name, listed, folder, jobs):
    """A set's rows, in the list's order. Only as many are weighed as it takes to fill it."""
    kind, part = SETS[name]
    for count in range(WEIGHED_AT_ONCE, len(listed) + WEIGHED_AT_ONCE, WEIGHED_AT_ONCE):
        weights = rows.each(weight.weigh, listed[:count], folder / "weights.json", jobs)
        alike = [row for row in listed[:count] if weights[row.repo] == kind]
        if len(alike) >= part.stop:
            break
    rows.write(folder / f"{name}.tsv", alike[part])
    return alike[part]


def by_forkyard(name, clones, folder, jobs):
    options = ["--from-list", f"{name}.tsv", "-o", name, "--repos", clones, "--jobs", str(jobs)]
    command = [sys.executable, "-m", "forkyard", "build", *options, "--json"]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)["results"]


def figures(results):
    collected = sum(result["collected"] for result in results)
    verified = sum(result["verdict"] == "verified" for result in results)
    median = statistics.median(result["seconds"] for result in results)
    return f"{share(collected, results)} | {share(verified, results)} | {median:.0f} s"


def share(count, whole):
    return f"{count} ({count / len(whole):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("list", "clones", "folder"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    clones, folder, jobs = arguments.clones, arguments.folder, arguments.jobs
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["| Set | Builder | Collected | Verified | Median |", "|---" * 5 + "|"]
    for name in arguments.sets:
        taken = take(name, rows.read(arguments.list, clones), folder, jobs)
        ours = by_forkyard(name, clones, folder, jobs)
        naive = rows.each(plain.install_and_test, taken, folder / "plain.json", jobs)
        lines += [
            f"| {len(taken)} {name} | forkyard | {figures(ours)} |",
            f"| | Repo2Run, as published | {share(sum(r.published for r in taken), taken)} | | |",
            f"| | A plain install | {figures([naive[row.repo] for row in taken])} |",
        ]
    print(machine(), "", *lines, sep="\n")


if __name__ == "__main__":
    main()

"""A list of repositories, and what the benchmarks work out for each of its rows."""

import csv
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from forkyard.builder.attempts import Trials
from forkyard.builder.planning import propose
from forkyard.ecosystems.protocol import Request
from forkyard.images import environments
from forkyard.images.executor import stage
from forkyard.recipes.recipe import Checkout
from forkyard.sources.locate import locate
from forkyard.store.store import Store


class Row(NamedTuple):
    repo: str
    commit: str
    published: bool
    """Whether Repo2Run got it to collect."""
    clone: Path


def read(path, clones):
    """The rows of a TSV file with the columns repo, commit and repo2run_collected."""
    with open(path, newline="") as file:
        return [
            Row(
                row["repo"], row["commit"], row["repo2run_collected"] == "yes", clones / row["repo"]
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def write(path, rows):
    lines = [f"{row.repo}\t{row.commit}\t{'yes' if row.published else 'no'}\n" for row in rows]
    path.write_text("repo\tcommit\trepo2run_collected\n" + "".join(lines))


def each(measure, rows, saved, jobs):
    """Map a function over rows, by repository. A second call goes on from what `saved` holds."""
    found = json.loads(saved.read_text()) if saved.exists() else {}
    due = [row for row in rows if row.repo not in found]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for row, result in zip(due, pool.map(measure, due), strict=True):
            found[row.repo] = result
            print(row.repo, result, file=sys.stderr, flush=True)
            saved.write_text(json.dumps(found))
    return found


@contextmanager
def planned(row):
    """The builder's proposals for a row, and the means to try recipes on it."""
    store = Store.open()
    with store.workspace() as workspace:
        cache, settings = store.cache("sources"), store.settings
        source = locate(str(row.clone), rev=row.commit, cache=cache, settings=settings)
        checkout = Checkout(source.reference, source.digest, source.revision)
        proposals = propose(source, Request(stage(workspace, source), checkout, source.date))
        base = environments.resolve(store, "base").environment
        yield proposals, Trials(workspace, base, source, proposals.ecosystem)

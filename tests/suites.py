"""Tiny projects, written into real sandboxes and run through `run_suite`."""

import textwrap

from forkyard.builder.verify import run_suite
from forkyard.host.settings import Settings
from forkyard.recipes.recipe import Suite

PYTEST = Suite("pytest", "python -m pytest")
UNITTEST = Suite("unittest", "python -m unittest discover -s tests")
IMPATIENT = Settings(test_timeout=4)
"""Long enough for a runner to start on a busy machine."""


def write(box, files):
    for path, content in files.items():
        box.write(f"/testbed/{path}", textwrap.dedent(content).lstrip("\n").encode())


def run(box, files, suite=PYTEST, ids=(), settings=None, **options):
    write(box, files)
    if isinstance(suite, str):
        suite = Suite("command", suite)
    return run_suite(box, suite, ids, settings=settings or Settings(), **options)


def outcomes(report):
    print(report.log, *report.interruptions, sep="\n")
    return {result.id: result.outcome for result in report.results}


def messages(report):
    return {result.id: result.message for result in report.results}

"""Tiny projects in any language: their recipes, real builds of them, and runs of their tests."""

import os
import re
from datetime import UTC, datetime
from textwrap import dedent

import forkyard
from forkyard.ecosystems.polyglot import Polyglot
from forkyard.ecosystems.protocol import Request
from forkyard.images import environments
from forkyard.recipes.recipe import Checkout
from forkyard.store.store import Store

CHECKOUT = Checkout(reference="demo", digest="0")
DAY = "2024-06-01"
"""The date of most projects here, so that they share their toolchains."""
RECENT = "2026-12-01"
"""For a look at the newest toolchains."""


def day(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def recipe(folder, files, date=DAY, **overrides):
    """The best one."""
    request = Request(write(folder, files), CHECKOUT, day(date), **overrides)
    return Polyglot.of(request).propose(request)[0]


def choices(planned, subject):
    return [(each.choice, each.source) for each in planned.reasons if each.subject == subject]


def commands(planned):
    return [part.title for part in planned.suite.parts]


def build(folder, files, date=DAY, **overrides):
    """A real build, of a project whose files are of that date."""
    write(folder, {name: _script(text) for name, text in files.items()})
    for name in files:
        if name.endswith(".sh"):
            (folder / name).chmod(0o755)
        os.utime(folder / name, (day(date).timestamp(),) * 2)
    built = forkyard.build(folder, name=re.sub(r"\W+", "-", folder.name).strip("-"), **overrides)
    print(Store.open().index.evidence(built.name)[0][-3000:], built.cause, built.repairs)
    return built


def _script(text):
    return text.lstrip("\n") if isinstance(text, str) else text


def baseline(built):
    """The outcomes that the build saw, by id."""
    return {result.id: result.outcome for result in Store.open().index.evidence(built.name)[1]}


def rules(built):
    return [repair.rule for repair in built.repairs]


def packages(built, kind):
    installed = environments.find(Store.open(), built.name).environment.packages
    return {package.name: package.version for package in installed if package.kind == kind}


def run(built, ids=(), edits=None):
    """A report from a fresh sandbox, in which some files were first written."""
    with forkyard.Sandbox(built.name) as box:
        for path, text in (edits or {}).items():
            box.write(f"/testbed/{path}", dedent(_script(text)))
        report = forkyard.run_tests(box, ids)
    print(report.log[-3000:], *report.interruptions, *report.failures, sep="\n")
    return report


def outcomes(report):
    return {result.id: result.outcome for result in report.results}


def rewritten(built, edits=None, under="/testbed"):
    """The files that a run of the suite writes, after some edits."""
    with forkyard.Sandbox(built.name) as box:
        for path, text in (edits or {}).items():
            box.write(f"/testbed/{path}", dedent(text))
        box.run("sleep 0.02; touch /tmp/start")
        forkyard.run_tests(box)
        return box.run(["find", under, "-type", "f", "-cnewer", "/tmp/start"]).stdout.splitlines()

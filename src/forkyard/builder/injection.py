"""Puts reporters in a sandbox for one start of a test command."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from forkyard.ecosystems import guests
from forkyard.ecosystems.known import ECOSYSTEMS
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import Suite
from forkyard.results import events
from forkyard.sandbox.sandbox import Sandbox


class Reporters(NamedTuple):
    """All that makes the runners under one command follow a plan, and report."""

    files: dict[str, bytes]
    exports: str
    """Bash to put before the command."""
    dialects: dict[str, events.Dialect]
    has_shims: bool


def reporters(folder: str, suite: Suite, plan: events.Plan, patience: float) -> Reporters:
    """Its files belong in `folder`."""
    owners = [ecosystem for ecosystem in ECOSYSTEMS if suite.runner in ecosystem.runners]
    injections = [ecosystem.reporters(folder, plan) for ecosystem in owners or ECOSYSTEMS]
    if not owners:
        injections.append(guests.common(folder, plan, patience))
    files = {events.REPORT: b""}
    if plan != events.Plan():
        files[events.PLAN] = msgspec.json.encode(plan)
    dialects: dict[str, events.Dialect] = {}
    for injection in injections:
        files |= injection.files
        dialects |= injection.dialects
    return Reporters(files, "".join(map(_exports, injections)), dialects, has_shims=not owners)


@contextmanager
def injected(
    box: Sandbox, suite: Suite, plan: events.Plan, patience: float
) -> Iterator[tuple[str, events.Reader]]:
    """Bash to put before the command, and the report that its runners will write."""
    folder = f"{SCRATCH}/tests-{os.urandom(6).hex()}"
    kit = reporters(folder, suite, plan, patience)
    box.connection.call("create", {f"{folder}/{path}": text for path, text in kit.files.items()})
    if kit.has_shims or suite.user or box.shell.ids:
        setup = ["bash", "-c", guests.SETUP, folder, suite.user or ""]
        box.run(box.command(setup, directory="/", user="0"))
    # Opened before the tests start, so that they can't put something else in its place.
    report = box.connection.open(f"{folder}/{events.REPORT}", os.O_RDONLY)
    try:
        yield kit.exports, events.Reader(report, kit.dialects)
    finally:
        os.close(report)
    box.run(box.command(["rm", "-rf", folder], directory="/", user="0"))


def _exports(injection: events.Injection) -> str:
    """Bash for the variables, since only the sandbox's shell knows their present values."""
    settings = [
        *(f"{k}={shlex.quote(v)}${{{k}:+:${k}}}" for k, v in injection.prepend.items()),
        *(f'{k}={shlex.quote(v)}"${{{k}:+ ${k}}}"' for k, v in injection.options.items()),
        *(f"{k}=${{{k}:-{shlex.quote(v)}}}" for k, v in injection.defaults.items()),
    ]
    return "".join(f"export {setting}; " for setting in settings)

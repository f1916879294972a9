"""Finds the tests that a fix makes pass, and makes sure of them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from forkyard import progress
from forkyard.grading import rehearsal, repositories, spelling
from forkyard.grading.preparing import Prepared
from forkyard.mining import harbor, leaks
from forkyard.mining.outcome import Rejected
from forkyard.recipes.recipe import Suite
from forkyard.results.report import Report
from forkyard.results.tally import one_line
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.workspace import Workspace
from forkyard.tasks.task import RepositoryTask

RERUNS_WITH_THE_FIX = 5
RERUNS_WITHOUT = 2


class Flips(NamedTuple):
    targets: tuple[str, ...]
    guards: tuple[str, ...]


def contrast(
    old: Sandbox, new: Sandbox, suite: Suite, brought: Collection[str], hidden: Collection[str]
) -> Flips:
    """Tests in the files that the fix has `brought` are left out. Raises Rejected."""
    progress.step("Running the suite without the fix")
    if (before := rehearsal.run(old, suite)).ok:
        raise Rejected("Its tests pass without the fix.")
    progress.step("Running the suite with the fix")
    after = rehearsal.run(new, suite)
    if not (passing := usable(after.passing, brought)) - before.passing:
        raise Rejected(f"No test passes only with the fix.{_trouble(after)}")
    return steady(old, new, suite, passing, before.passing, hidden)


def usable(names: set[str], brought: Collection[str] = ()) -> set[str]:
    """The tests that any sound attempt will have, under the same ids."""
    return {name for name in names if _scope(name) not in brought and spelling.is_lasting(name)}


def steady(
    old: Sandbox,
    new: Sandbox,
    suite: Suite,
    after: set[str],
    before: set[str],
    hidden: Collection[str] = (),
) -> Flips:
    """From the tests that passed once, those that do as they did each time. Raises Rejected.

    The guards are the tests beside the targets, and those in the hidden files.
    """
    first = targets = after - before
    scopes = {*map(_scope, targets), *hidden}
    guards = {name for name in after & before if _scope(name) in scopes}
    progress.step(f"Running {len(targets)} target tests again, to drop flaky ones")
    for _ in range(RERUNS_WITH_THE_FIX):
        passing = rehearsal.run(new, suite, sorted(targets | guards)).passing if targets else set()
        targets, guards = targets & passing, guards & passing
    if not targets:
        raise Rejected(f"Its target tests are flaky: {one_line(min(first))} failed on a rerun.")
    for _ in range(RERUNS_WITHOUT):
        targets -= rehearsal.run(old, suite, sorted(targets)).passing if targets else set()
    if not targets:
        raise Rejected(f"Its target tests are flaky: {one_line(min(first))} passed unfixed.")
    return Flips(tuple(sorted(targets)), tuple(sorted(guards)))


def confirm(
    workspace: Workspace, task: RepositoryTask, proof: Prepared, output: harbor.Output
) -> None:
    """Look for leaks, grade the reference as any attempt will be, and write the Harbor folder."""
    store = workspace.store
    try:
        leaks.check_copies(store, proof.environment, task.patch)
        gold = repositories.grade(store, task, proof, task.patch.encode())
        if not gold.resolved or gold.flags:
            raise Rejected(f"The grader refuses its reference: {gold.cause or gold.flags[0]}")
        harbor.write(workspace, task, proof, output)
    except BaseException:
        store.index.untag(proof.name)
        raise


def _scope(name: str) -> str:
    """The file, package or class of a test. Mere titles all share one."""
    if len(parts := re.split(r"::|(?<! )#", name, maxsplit=1)) > 1:
        return parts[0]
    return name.rsplit(".", 2)[0] if re.fullmatch(r"\w+(\.\w+){2,}", name) else ""


def _trouble(report: Report) -> str:
    said = [f"{each.id}: {each.message}" for each in report.failures] or report.interruptions
    return f" With it, {one_line(said[0])}" if said else ""

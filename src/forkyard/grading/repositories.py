"""Grades a patch, in a sandbox that nothing else of the attempt has touched."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.errors import InputError
from forkyard.grading import guard, patches, rehearsal, spelling
from forkyard.grading.grade import Check, Grade
from forkyard.grading.preparing import Prepared
from forkyard.results.outcomes import TestResult
from forkyard.results.report import Report
from forkyard.results.tally import one_line
from forkyard.results.verdict import and_others
from forkyard.sandbox.sandbox import Sandbox
from forkyard.sandbox.services import ServiceFailed
from forkyard.store.store import Store
from forkyard.tasks.task import RepositoryTask


class Misfit(InputError):
    """A patch does not apply."""


def grade(
    store: Store, task: RepositoryTask, proof: Prepared, patch: bytes, *, whole_suite: bool = False
) -> Grade:
    """Raises Misfit."""
    text = patch.decode(errors="replace")
    with rehearsal.disposable(store, proof.environment) as box:
        if problem := patches.apply(box, patch):
            raise Misfit(f"The patch does not apply: {problem}.")
        try:
            undone, tampering = guard.protect(box, task, proof, text)
        except InputError:  # They apply to the pristine files, as preparing has shown.
            return Grade(0.0, False, cause="The patch leaves no place for the tests.", patch=text)
        found = tested(box, task, proof, whole_suite=whole_suite)
    if tampering:
        cause = f"Its results may be forged ({tampering[0]})."
        found = replace(found, reward=0.0, resolved=False, cause=cause)
    return replace(found, flags=(*undone, *tampering), patch=text)


def tested(box: Sandbox, task: RepositoryTask, proof: Prepared, *, whole_suite: bool) -> Grade:
    """The verdict on an idle sandbox's files."""
    progress.step("Running the tests")
    try:
        box.start_services()
    except ServiceFailed as failure:
        return Grade(0.0, False, cause=failure.cause, log=failure.log)
    report = rehearsal.run(box, proof.suite, proof.selection)
    checks = list(_listed(task, proof, report))
    if whole_suite:
        checks += _regressions(box, task, proof)
    failed = [check for check in checks if not check.score]
    others = and_others(len(failed))
    cause = one_line(f"{failed[0].name}{others}: {failed[0].note}") if failed else ""
    return Grade(float(not failed), not failed, cause=cause, checks=tuple(checks), log=report.log)


def _listed(task: RepositoryTask, proof: Prepared, report: Report) -> Iterator[Check]:
    results = {result.id: result for result in report.results}
    outcomes = {name: result.outcome for name, result in results.items()}
    targets = set(task.targets)
    for name, expected in proof.expected.items():
        lapses = proof.lapses(name, outcomes)
        shown = (lapses or list(expected))[0]
        scopes = (shown, shown.partition("[")[0], shown.partition("::")[0])
        result = next((results[scope] for scope in scopes if scope in results), None)
        kind = "FAIL_TO_PASS" if name in targets else "PASS_TO_PASS"
        yield Check(name, kind, float(not lapses), note=_note(result))


def _note(result: TestResult | None) -> str:
    return ": ".join(filter(None, (result.outcome, result.message))) if result else "did not run"


def _regressions(box: Sandbox, task: RepositoryTask, proof: Prepared) -> Iterator[Check]:
    """The other tests that the attempt breaks. Each gets a second chance, in case it is flaky."""
    suite = proof.environment.suite or proof.suite
    listed = {name for tests in proof.expected.values() for name in tests}
    steady = _steady(box.store, task, proof) - listed
    progress.step("Running the whole suite")
    if broken := sorted(steady - rehearsal.run(box, suite).passing):
        again = rehearsal.run(box, suite, broken)
        results, passing = {result.id: result for result in again.results}, again.passing
        for name in (name for name in broken if name not in passing):
            yield Check(name, "suite", 0.0, note=_note(results.get(name)))


def _steady(store: Store, task: RepositoryTask, proof: Prepared) -> set[str]:
    """The tests of the whole suite that pass both without the reference and with it."""
    key, environment = f"{proof.key} steady {store.settings.suite_timeout}", proof.environment
    if record := store.index.plan(key):
        return msgspec.json.decode(record, type=set[str])
    passing = []
    for fixed in (False, True):
        progress.step(f"Running the whole suite {'with' if fixed else 'without'} the reference")
        with rehearsal.staged(store, environment, task, fixed=fixed) as box:
            passing.append(rehearsal.run(box, environment.suite or proof.suite).passing)
    steady = set(filter(spelling.is_lasting, passing[0] & passing[1]))
    store.index.add_plan(key, environment.layers[-1], msgspec.json.encode(steady))
    return steady

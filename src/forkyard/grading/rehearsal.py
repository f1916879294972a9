"""Runs a repository task's tests under its own patches."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from forkyard import progress
from forkyard.builder.verify import run_suite
from forkyard.errors import HostError
from forkyard.grading import patches, spelling
from forkyard.grading.spelling import Spelling
from forkyard.recipes.recipe import TESTBED, Suite
from forkyard.results.outcomes import TestResult
from forkyard.results.report import Report
from forkyard.results.tally import one_line
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.sandbox.warden import Watch
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.tasks.task import RepositoryTask

MISSING = "There is no such test"


@dataclass(frozen=True)
class Rehearsal:
    """What the reference makes of the listed tests."""

    suite: Suite
    spelling: Spelling
    selection: tuple[str, ...]
    hidden: tuple[str, ...]
    """The paths that the test patch changes."""
    report: Report
    meant: dict[str, list[TestResult]]
    """By each listed id."""

    @property
    def listed(self) -> Report:
        """The report, with no other tests' results."""
        results = {result.id: result for each in self.meant.values() for result in each}
        unloaded = {r.id: r for r in self.report.results if r.id in self.report.uncollected}
        return replace(self.report, results=tuple((unloaded | results).values()))


def idle(store: Store, environment: Environment) -> Sandbox:
    """A sandbox whose services wait, since they must see the patched files."""
    return Sandbox(store, environment, Options(services=False))


@contextmanager
def disposable(store: Store, environment: Environment) -> Iterator[Sandbox]:
    """An idle one that a thread closes, since deleting what tests wrote would delay a grade."""
    box = idle(store, environment)
    try:
        yield box
        threading.Thread(target=box.close, daemon=False).start()
    except BaseException:
        box.close()
        raise


@contextmanager
def staged(
    store: Store, environment: Environment, task: RepositoryTask, *, fixed: bool
) -> Iterator[Sandbox]:
    """A sandbox with the hidden tests, and perhaps the reference."""
    with idle(store, environment) as box:
        apply(box, task, "test_patch")
        if fixed:
            apply(box, task, "patch")
        box.start_services()
        yield box


def apply(box: Sandbox, task: RepositoryTask, key: str) -> None:
    """Apply one of a task's own patches."""
    if problem := patches.apply(box, getattr(task, key)):
        raise task.refusal(f"Its {key} does not apply: {problem}.")


def changed(box: Sandbox) -> tuple[str, ...]:
    """The files that differ from the environment's, from the project's top."""
    return tuple(path.removeprefix(f"{TESTBED}/") for path in leaves([c.path for c in box.diff()]))


def leaves(paths: Sequence[str]) -> list[str]:
    """Those with none of the others in them."""
    folders = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}
    return [path for path in paths if path not in folders]


def content(box: Sandbox, path: str) -> bytes:
    """That of a project's file; none for anything that is no plain file."""
    with suppress(OSError):
        return box.read(f"{TESTBED}/{path}", patches.LONGEST)
    return b""


def run(box: Sandbox, suite: Suite, ids: Sequence[str] = (), *, seconds: int = 0) -> Report:
    """Raises HostError if memory runs out, since that says nothing of the code."""
    watch, settings = Watch(box.warden), box.store.settings
    settings = replace(settings, suite_timeout=seconds or settings.suite_timeout)
    with progress.output() as hear:
        report = run_suite(box, suite, ids, settings=settings, on_output=hear, may_lack=True)
    if not report.ok and watch.breaches()[0]:
        raise HostError("The tests ran out of memory.", "Lower --jobs, or use a larger machine.")
    return report


def rehearse(store: Store, environment: Environment, task: RepositoryTask) -> Rehearsal:
    """Raises InputError if a patch does not apply, or there is no way to run tests."""
    progress.step("Running the listed tests with the reference")
    with idle(store, environment) as box:
        apply(box, task, "test_patch")
        hidden, listed = changed(box), _listed(box, task)
        spelled = Spelling.of(
            environment.suite, hidden, lambda path: content(box, path).decode(errors="replace")
        )
        if not (suite := spelled.suite(environment.suite, listed)):
            raise task.refusal("The project has no tests at that commit, so none can be run.")
        apply(box, task, "patch")
        box.start_services()
        selection = tuple(dict.fromkeys(s for name in listed for s in spelled.selectors(name)))
        report = run(box, suite, selection)
    results = {result.id: result for result in report.results}
    meant = {name: _results(name, spelled, results) for name in listed}
    return Rehearsal(suite, spelled, selection, hidden, report, meant)


def _listed(box: Sandbox, task: RepositoryTask) -> list[str]:
    """Without what a console once gave for a test, and is none."""
    exists = cache(lambda path: bool(content(box, path)))
    nested = {name for name in task.guards if spelling.is_nested(name, exists)}
    if nested:
        progress.warn(
            f"{len(nested)} listed tests are in no file, such as {one_line(min(nested))}."
        )
    return spelling.real(name for name in (*task.targets, *task.guards) if name not in nested)


def _results(name: str, spelled: Spelling, results: dict[str, TestResult]) -> list[TestResult]:
    """An id that was cut short may also fit tests that were not meant, and that fail."""
    found = [results[each] for each in spelled.meant(name, results)]
    sound = [result for result in found if result.outcome not in ("failed", "error")]
    # A file that can't be loaded, or is skipped, has one result for all that is in it.
    scopes = (*spelled.selectors(name), name.partition("::")[0])
    above = [results[each] for each in scopes if each in results]
    return sound or found or above[:1] or [TestResult(name, "error", MISSING)]

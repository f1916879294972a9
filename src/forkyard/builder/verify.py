"""Runs a suite in a sandbox, and starts it again past a test that hangs or kills its runner."""

import math
import signal
import time
from collections.abc import Callable, Sequence

from forkyard import progress
from forkyard.builder.watch import Ending, Watcher
from forkyard.errors import InputError
from forkyard.host.settings import Settings
from forkyard.recipes.recipe import Suite
from forkyard.results.console import Console, first_error
from forkyard.results.events import Plan
from forkyard.results.outcomes import BY_EXIT_STATUS
from forkyard.results.report import Report
from forkyard.results.sieve import Sieve
from forkyard.results.tally import Tally, one_line
from forkyard.sandbox.sandbox import Sandbox

_FAILURES = ("failed", "error")
_MOST_FAILURES_LOGGED = 100
_MOST_STARTS = 20
_MOST_HANGS = 5
"""Fewer than starts, since each costs a whole `test_timeout`."""


class UnknownTest(InputError):
    """An id names nothing in the suite."""

    def __init__(self, names: Sequence[str]) -> None:
        others = f" (nor {len(names) - 1} more of the ids)" if len(names) > 1 else ""
        super().__init__(
            f"No test matches {one_line(names[0])}{others}.",
            "`forkyard test ENV --json` lists every id.",
        )
        self.name = names[0]


def run_suite(
    box: Sandbox,
    suite: Suite,
    ids: Sequence[str] = (),
    *,
    settings: Settings,
    on_output: Callable[[bytes], None] | None = None,
    seconds_if_uncollected: float = math.inf,
    may_lack: bool = False,
) -> Report:
    """Run the suite, or just the tests named by `ids` and those under them.

    Whatever the tests do is a result. Raises InputError for an id that names nothing in the suite,
    unless it `may_lack` some: then that id has no result.

    A run that is cut short by `seconds_if_uncollected` reports only what could not be collected.
    """
    started = time.monotonic()
    ids = _checked(ids)
    selected = tuple(name for name in ids if all(name != part.id for part in suite.parts))
    deadlines = started + settings.suite_timeout, started + seconds_if_uncollected
    tally, console = Tally(), Console(on_output)
    interruptions: list[str] = []
    sieves = []
    prepared: dict[tuple[str, str], bool] = {}
    for part in suite.parts:
        is_whole = not ids or part.id in ids
        if not (is_whole or selected):
            continue
        chosen = () if is_whole else selected
        sieves.append(sieve := Sieve(chosen))
        watcher = Watcher(
            box, part, Tally(), sieve, Console(console.write), settings.test_timeout, *deadlines
        )
        if (preparation := (part.directory, part.prepare)) not in prepared:
            prepared[preparation] = watcher.prepare()
        ending = _run_part(watcher, chosen, settings, interruptions) if prepared[preparation] else 0
        tally.absorb(watcher.tally)
        if ending == "uncollected":
            errors = tuple(result for result in tally.final() if result.id in tally.uncollected)
            return Report(errors, tuple(tally.uncollected), log=console.text(), is_cut_short=True)
        if ending == "overtime":
            break
    unknown = _account_for_unseen(selected, tally, sieves, is_interrupted=bool(interruptions))
    if unknown and not may_lack:
        raise UnknownTest(unknown)
    return Report(
        results=tally.final(),
        uncollected=tuple(tally.uncollected),
        interruptions=tuple(interruptions),
        log=console.text() + _epilogue(tally, interruptions),
        seconds=time.monotonic() - started,
        deselected=len(tally.deselected - tally.results.keys()),
    )


def _checked(ids: Sequence[str]) -> tuple[str, ...]:
    for name in ids:
        if not name or name.encode(errors="replace").decode() != name:
            raise InputError(f"{name!r} can't be a test's id.", "Give none to run every test.")
    return tuple(dict.fromkeys(ids))


def _run_part(
    watcher: Watcher, selected: tuple[str, ...], settings: Settings, interruptions: list[str]
) -> Ending:
    ending, own = _run_to_the_end(watcher, selected, settings)
    if watcher.suite.runner == "command" and not selected and ending != "uncollected":
        _judge_exit_status(watcher, ending, own)
    elif ending != 0 and (not watcher.tally.position.began or (own and not watcher.tally.results)):
        watcher.sieve.obstruct(first_error(watcher.console.text()) or f"Exit status {ending}")
    interruptions += own
    return ending


def _run_to_the_end(
    watcher: Watcher, selected: tuple[str, ...], settings: Settings
) -> tuple[Ending, list[str]]:
    """Start the command until every test has an outcome, or a limit is reached."""
    tally, interruptions, hangs = watcher.tally, [], 0
    for _ in range(_MOST_STARTS):
        known = len(tally.results)
        plan = Plan(selected, tally.done(), tuple(tally.abandoned), tuple(tally.fatal))
        ending = watcher.run(plan)
        if ending == "uncollected" or not _fell_short(ending, watcher.suite, tally):
            break
        what_happened = _describe(ending, tally, settings)
        culprits = tally.blame(what_happened)
        interruption = one_line(_locate(what_happened, culprits, watcher))
        if interruption in interruptions and len(tally.results) == known:
            break  # The runner could not be kept from it.
        interruptions.append(interruption)
        progress.warn(interruption)
        hangs += ending == "hung"
        if ending in ("overtime", "damaged") or hangs == _MOST_HANGS:
            break
        if not (culprits or (tally.pending() and len(tally.results) > known)):
            break
    return ending, interruptions


def _fell_short(ending: Ending, suite: Suite, tally: Tally) -> bool:
    position = tally.position
    return bool(
        isinstance(ending, str)
        or position.runners
        or position.problem
        or position.tests
        or position.scopes
        or tally.pending()
        or not (position.collected or (suite.runner == "command" and not position.began))
    )


def _describe(ending: Ending, tally: Tally, settings: Settings) -> str:
    match ending:
        case "hung":
            return f"Timed out after {settings.test_timeout} s without progress (test_timeout)"
        case "overtime":
            return f"The suite timed out after {settings.suite_timeout} s (suite_timeout)"
        case "damaged":
            return "The test report was damaged"
        case _ if tally.position.problem:
            return f"The test runner gave up ({tally.position.problem})"
        case int() if 128 < ending < 128 + signal.NSIG:
            return f"The test runner was killed ({signal.strsignal(ending - 128)})"
    return f"The test runner exited early (status {ending})"


def _locate(what_happened: str, culprits: list[str], watcher: Watcher) -> str:
    position, pending = watcher.tally.position, watcher.tally.pending()
    if culprits:
        return f"{what_happened} in {', '.join(culprits)}"
    if pending:
        return f"{what_happened} before {pending[0]}"
    if position.problem:
        return what_happened
    if position.collected:
        return f"{what_happened} after its last test, perhaps waiting for a thread or process"
    return f"{what_happened} before any test: {_complaint(watcher) or 'no output'}"


def _complaint(watcher: Watcher) -> str:
    """Python states an error last, and most other tools first."""
    console = watcher.console
    return first_error(console.text()) if watcher.tally.position.is_rough else console.last_line()


def _epilogue(tally: Tally, interruptions: list[str]) -> str:
    """Runners print their failures last, so one that was cut short has not printed them."""
    if not interruptions:
        return ""
    failures = {r.message: r.id for r in tally.results.values() if r.outcome in _FAILURES}
    lines = [f"{one_line(name)}: {message}" for message, name in failures.items()]
    return "\n".join(["", *lines[:_MOST_FAILURES_LOGGED], *interruptions, ""])


def _judge_exit_status(watcher: Watcher, ending: Ending, interruptions: list[str]) -> None:
    """A command is itself a test where no runner reported, or where only it failed."""
    tally, name = watcher.tally, watcher.suite.id
    reported = tally.position.collected or bool(tally.results)
    failures = any(result.outcome in _FAILURES for result in tally.results.values())
    if interruptions:
        if not reported:
            tally.record(name, "error", interruptions[0])
            if tally.position.began:
                tally.uncollected[name] = None
    elif not reported or (ending != 0 and not failures):
        message = f"{BY_EXIT_STATUS}: {ending}"
        if ending and (complaint := first_error(watcher.console.text())):
            message += f" ({complaint})"
        tally.record(name, "failed" if ending else "passed", message)
        if ending in (126, 127) and not reported:  # bash could not even start it.
            tally.uncollected[name] = None


def _account_for_unseen(
    selected: tuple[str, ...], tally: Tally, sieves: list[Sieve], *, is_interrupted: bool
) -> list[str]:
    """The ids that name nothing. One that no runner came across may have had an obstacle."""
    unknown = []
    for name in selected:
        if name in tally.recognised or name in tally.results:
            continue
        excuse = next(filter(None, (sieve.excuse(name) for sieve in sieves)), "")
        if excuse or is_interrupted:
            tally.record(name, "error", excuse or "Never ran")
            tally.uncollected[name] = None
        else:
            unknown.append(name)
    return unknown

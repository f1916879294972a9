"""Builds from a lock, and builds an environment again on another base."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from forkyard.builder import build as builder
from forkyard.builder import findings, reproducing
from forkyard.builder.attempts import Attempt, Plan, Trials
from forkyard.builder.build import Built
from forkyard.ecosystems.known import ECOSYSTEMS
from forkyard.errors import InputError
from forkyard.images.failure import StepFailed
from forkyard.oci.documents import Platform
from forkyard.portable import pinning, replay, trees
from forkyard.portable.depot import Depot
from forkyard.portable.lock import Lock, Pins
from forkyard.recipes import edits
from forkyard.recipes.recipe import Apt, Checkout, Package
from forkyard.results.outcomes import PASSES, Outcome
from forkyard.sources.source import Source
from forkyard.store.environment import Environment
from forkyard.store.index import Entry
from forkyard.store.workspace import Workspace

_MOST_NAMED = 3


def build(workspace: Workspace, lock: Lock, folder: Path, name: str) -> Built:
    """What is no longer to be had is the cause of a failed verdict. `folder` is the lock's."""
    if lock.platform != str(Platform.native()):
        raise InputError(f"The lock is for {lock.platform}.", "Build from the source on this one.")
    checkout, layer = _checkout(lock)
    if layer:
        source = trees.stored(workspace, checkout, replay.bundled(workspace, folder, (), layer))
    else:
        source = trees.find(workspace, checkout, folder)
    with Depot(workspace, lock.archives, folder) as depot:
        try:
            depot.files(_lacking(workspace, lock))
            base = replay.base_of(workspace, lock, depot, folder)
        except StepFailed as failure:
            return builder.unmade(name, failure.cause)
        attempt = _attempt(workspace, lock, base, source, lock.steps, depot, folder)
    differences = () if attempt.failed_step else tuple(_differences(lock.outcomes, attempt))
    built = builder.keep(
        workspace, attempt, name, base, findings.diagnosis(workspace.store, attempt)
    )
    return replace(built, differences=differences)


def rebase(workspace: Workspace, entry: Entry, base: Environment) -> tuple[Built, str]:
    """Debian's packages are resolved anew, and all others stay.

    Returns the build, and why the name was not moved to it, if so.
    """
    lock = pinning.lock_of(workspace, entry)
    steps, (checkout, _) = lock.recipe.steps, _checkout(lock)
    layer = entry.environment.products[steps.index(checkout) + 1].layer
    pins = [None if isinstance(s, Apt) else p for s, p in zip(steps, lock.steps, strict=True)]
    source = trees.stored(workspace, checkout, layer)
    with Depot(workspace, lock.archives, None) as depot:
        attempt = _attempt(workspace, lock, base, source, pins, depot, workspace.path)
    setback, differences = _setback(workspace, lock, attempt), _differences(lock.outcomes, attempt)
    if setback:
        built = builder.summary(entry.name, attempt)
    else:
        diagnosis = findings.diagnosis(workspace.store, attempt)
        built = builder.keep(workspace, attempt, entry.name, base, diagnosis)
    return replace(built, differences=() if attempt.failed_step else tuple(differences)), setback


def _checkout(lock: Lock) -> tuple[Checkout, str]:
    pairs = zip(lock.recipe.steps, lock.steps, strict=True)
    return next((step, pins.layer) for step, pins in pairs if isinstance(step, Checkout))


def _lacking(workspace: Workspace, lock: Lock) -> Iterator[Package]:
    """All the files, so that all that are gone are named at once, before anything is built."""
    own = workspace.store.index.find("base")
    at_hand = {each.hash for each in own.environment.packages} if own else set()
    has_base = at_hand == {each.hash for each in lock.base.pinned}
    for pins in lock.steps if has_base else (lock.base, *lock.steps):
        if not pins.layer:
            yield from pins.pinned


def _attempt(
    workspace: Workspace,
    lock: Lock,
    base: Environment,
    source: Source,
    pins: Sequence[Pins | None],
    depot: Depot,
    folder: Path,
) -> Attempt:
    checkout, _ = _checkout(lock)
    own = Checkout(source.reference, source.digest, checkout.revision)
    recipe = edits.replacing(lock.recipe, checkout, own)
    compiled = next((e.compiled for e in ECOSYSTEMS if e.compiled and e.is_in(recipe)), "")
    executor = partial(replay.Replay, pins=pins, depot=depot, folder=folder)
    return Trials(workspace, base, source, compiled, executor).attempt(Plan(recipe))


def _differences(expected: Mapping[str, Outcome], attempt: Attempt) -> Iterator[str]:
    found = {result.id: result.outcome for result in attempt.report.results}
    for name in sorted(expected.keys() | found.keys()):
        if expected.get(name) != found.get(name):
            yield f"{name}: {expected.get(name, 'absent')}, now {found.get(name, 'absent')}"


def _setback(workspace: Workspace, lock: Lock, attempt: Attempt) -> str:
    if attempt.failed_step:
        return attempt.verification.cause
    passing = attempt.report.passing
    lost = [n for n, outcome in lock.outcomes.items() if outcome in PASSES and n not in passing]
    if lost:
        return f"{len(lost)} of its tests no longer pass: {', '.join(lost[:_MOST_NAMED])}."
    declared = lock.recipe.reproduction
    if declared and all(declared.outputs.values()):
        checked = reproducing.check(workspace.store, attempt.environment, declared)
        changed = [each.path for each in checked.outputs if each.status != "same"]
        if not checked.ok:
            return checked.cause or f"Its outputs differ: {', '.join(changed[:_MOST_NAMED])}."
    return ""

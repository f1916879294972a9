"""From a source to a named, verified environment."""

import msgspec
from msgspec.structs import replace

from forkyard.builder.attempts import AppliedRepair, Attempt, Plan, Trials
from forkyard.builder.planning import Proposals
from forkyard.images.executor import cache_key
from forkyard.recipes.recipe import Recipe
from forkyard.results.outcomes import Counts, Verdict
from forkyard.sources.source import Source
from forkyard.store.environment import Environment
from forkyard.store.index import Index
from forkyard.store.workspace import Workspace


class Built(msgspec.Struct, frozen=True):
    """The outcome of a build. The environment is kept under `name` whatever the verdict."""

    name: str
    verdict: Verdict
    collected: bool
    """Whether there was at least one test, and no collection error."""
    tests: Counts
    seconds: float
    repairs: tuple[AppliedRepair, ...]
    cause: str | None
    """Why the verdict is `partial` or `failed`."""


class _Settled(msgspec.Struct, frozen=True):
    plan: Plan
    verdict: Verdict


def build(
    workspace: Workspace, base: Environment, source: Source, proposals: Proposals, name: str
) -> Built:
    """Build and verify, then point `name` at the result. The caller fills in `seconds`."""
    index = workspace.store.index
    trials = Trials(workspace, base, source, proposals.ecosystem)
    key = cache_key(base.layers, proposals.recipes)
    best = _settle(index, key, trials, proposals.recipes)
    found, report = best.verification, best.report
    environment = replace(
        best.environment, recipe=best.plan.recipe, base=base.digest, verification=found
    )
    index.tag(name, environment, report.log, report.results)
    repairs, cause = best.plan.repairs, found.cause or None
    return Built(name, found.verdict, report.collected, found.tests, 0, repairs, cause)


def _settle(index: Index, key: str, trials: Trials, recipes: list[Recipe]) -> Attempt:
    """The best attempt. Failures are not cached, so a rebuild starts from the plan that won."""
    if record := index.plan(key):
        settled = msgspec.json.decode(record, type=_Settled)
        attempt = trials.attempt(settled.plan)
        if attempt.failure is None or attempt.verification.verdict == settled.verdict:
            return attempt
    best = trials.best(recipes)
    if best.verification.verdict != "failed":
        record = msgspec.json.encode(_Settled(best.plan, best.verification.verdict))
        index.add_plan(key, best.environment.layers[-1], record)
    return best

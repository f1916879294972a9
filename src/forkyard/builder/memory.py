"""What earlier builds found out: the repairs that worked, and each project's recipes.

Memory only saves attempts. Whatever it suggests is built and verified like anything else.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.builder.attempts import AppliedRepair, Attempt, Plan
from forkyard.builder.planning import Proposals
from forkyard.ecosystems.rules import Repair
from forkyard.errors import HostError
from forkyard.images.executor import cache_key
from forkyard.recipes import edits
from forkyard.recipes.recipe import Checkout, Reason, Recipe
from forkyard.store.search import Document, Hit, TextIndex
from forkyard.store.store import Store

_ALIKE = 0.8
"""The score from which two pieces of evidence are taken for the same failure."""
_NEAR = timedelta(days=180)
"""How far apart two commits may be that share their packages' versions."""
_CHAINED = "missing-library"
"""The rule whose sequels hold for any project, since one library needs the next."""

_Repairs = tuple[AppliedRepair, ...]


class _Lesson(msgspec.Struct, frozen=True):
    """A repair that worked. It is found by its evidence."""

    project: str
    rule: str
    sequels: _Repairs
    """The repairs that were needed after it."""


class Precedent(msgspec.Struct, frozen=True):
    """A build in which tests passed. It is found by its project's name and source."""

    project: str
    date: datetime
    proposal: Recipe
    """The recipe that it started from."""
    plan: Plan
    """The one that it settled on."""
    score: tuple[int, bool]
    """Its verdict's rank, and whether it collected."""


class Memory:
    """The store's memory, as the builds of one project use it."""

    def __init__(self, store: Store, proposals: Proposals) -> None:
        self._is_on = store.settings.build_memory
        self._proposals = proposals
        self._project = proposals.recipes[0].project or proposals.source.name
        self._label = f"{self._project} {proposals.source.reference}"
        self._lessons = TextIndex(store.home / "memory.sqlite", "lessons")
        self._builds = TextIndex(store.home / "memory.sqlite", "builds")

    def arranged(self, offers: Iterator[Repair]) -> Iterator[tuple[Repair, _Repairs]]:
        """The repairs, first those that have worked, each with those likely to be needed next."""
        untried = []
        for repair in offers:
            if (sequels := self._sequels(repair)) is None:
                untried.append(repair)
            else:
                yield repair, sequels
        yield from ((repair, ()) for repair in untried)

    def nearest(self) -> Precedent | None:
        """The build of this project that is closest to the source in time."""
        hits = self._search(self._builds, self._label, limit=200)
        found = (msgspec.json.decode(hit.document.data, type=Precedent) for hit in hits)
        own = (each for each in found if each.project == self._project)
        return min(own, key=lambda each: abs(each.date - self._proposals.source.date), default=None)

    def transplant(self, precedent: Precedent) -> Plan | None:
        """A precedent's very recipe for this source, if they declare the same and are near."""
        proposals, recipe = self._proposals, precedent.plan.recipe
        if proposals.request.as_of or abs(precedent.date - proposals.source.date) > _NEAR:
            return None
        then, now = proposals.dated(precedent.date), precedent.proposal
        if _declared(then) != _declared(now):
            return None
        for old, new in zip(now.steps, then.steps, strict=True):
            recipe = edits.replacing(recipe, old, new) if old in recipe.steps else recipe
        earlier = next(step for step in now.steps if isinstance(step, Checkout))
        why = Reason("recipe", f"that of {earlier.revision or earlier.reference}", "memory")
        return Plan(replace(recipe, reasons=(why, *recipe.reasons)), precedent.plan.repairs)

    def learn(self, best: Attempt, proposal: Recipe, date: datetime) -> None:
        """Remember how a build ended that started from a recipe of that date."""
        if not self._is_on or best.verification.verdict == "failed":
            return
        repairs = best.plan.repairs
        lessons = (
            _document(
                (self._project, repair),
                repair.evidence,
                _Lesson(self._project, repair.rule, repairs[number:]),
            )
            for number, repair in enumerate(repairs, 1)
        )
        precedent = Precedent(self._project, date, proposal, best.plan, best.score[:2])
        try:
            self._lessons.put(lessons)
            if not self._proposals.request.as_of:
                self._builds.put([_document((self._label, date), self._label, precedent)])
        except HostError as error:
            progress.warn(f"This build is not remembered. {error.cause}")

    def _sequels(self, repair: Repair) -> _Repairs | None:
        """None unless the rule has worked for such evidence."""
        hits = [hit for hit in self._search(self._lessons, repair.evidence) if hit.score >= _ALIKE]
        found = (msgspec.json.decode(hit.document.data, type=_Lesson) for hit in hits)
        lessons = [lesson for lesson in found if lesson.rule == repair.rule]
        if own := [lesson for lesson in lessons if lesson.project == self._project]:
            return own[0].sequels
        if not lessons:
            return None
        return tuple(takewhile(lambda s: s.rule == repair.rule == _CHAINED, lessons[0].sequels))

    def _search(self, index: TextIndex, query: str, limit: int = 10) -> list[Hit]:
        try:
            return index.search(query, limit) if self._is_on else []
        except HostError as error:
            self._is_on = False
            progress.warn(f"Building without memory. {error.cause}")
            return []


def _document(identity: object, text: str, record: object) -> Document:
    return Document(cache_key(identity), text, msgspec.json.encode(record))


def _declared(recipe: Recipe) -> object:
    """All that a recipe takes from its project's files."""
    return [step for step in recipe.steps[:-1] if not isinstance(step, Checkout)], recipe.suite

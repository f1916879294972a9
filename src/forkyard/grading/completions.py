"""Delulu's three scores for a completion."""

from rapidfuzz.distance import Levenshtein

from forkyard.grading import preparing, rehearsal, repositories
from forkyard.grading.grade import Check, Grade
from forkyard.recipes.recipe import TESTBED
from forkyard.store.store import Store
from forkyard.tasks.task import CompletionTask

PASS = "pass@1"
_LONGEST_COMPARED = 100_000


def grade(store: Store, task: CompletionTask, completion: str) -> Grade:
    """The reward is pass@1. Without a project to run it in, that is ungraded."""
    similarity = Levenshtein.normalized_similarity(completion[:_LONGEST_COMPARED], task.golden)
    scores = {
        "exact_match": float(completion.strip() == task.golden.strip()),
        "edit_similarity": round(similarity, 4),
    }
    if task.project is None:
        cause = "The sample has no project to run it in."
        checks = (Check(PASS, "run", None),)
        return Grade(None, False, (), cause, checks, (PASS,), scores, patch=completion)
    proof = preparing.prepared(store, task.project)
    with rehearsal.disposable(store, proof.environment) as box:
        filled = task.prefix + completion + task.suffix
        box.write(f"{TESTBED}/{task.path}", filled.encode(errors="replace"))
        ran = repositories.tested(box, task.project, proof, whole_suite=False)
    reward = float(ran.resolved)
    return Grade(
        reward,
        ran.resolved,
        cause=ran.cause,
        checks=ran.checks,
        scores={PASS: reward, **scores},
        capabilities=dict.fromkeys(task.tags, reward),
        patch=completion,
        log=ran.log,
    )

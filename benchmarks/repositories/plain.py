"""What anyone would try first: `uv pip install` of the project, its requirements.txt and pytest.

It gets the interpreter that the builder chose, and today's packages. A suite that doesn't collect
is stopped early, since it can't verify.
"""

import time
from datetime import UTC, datetime
from itertools import takewhile

from forkyard import ForkyardError
from forkyard.builder.attempts import Plan
from forkyard.recipes.recipe import Checkout, PythonPackages, PythonProject, Recipe, Suite
from repositories.rows import planned

PYTEST = Suite("pytest", "python -m pytest --continue-on-collection-errors")


def install_and_test(row):
    started = time.perf_counter()
    try:
        with planned(row) as (proposals, trials):
            attempt = trials.attempt(Plan(recipe(proposals)), hasty=True)
        found = {"verdict": attempt.verification.verdict, "collected": attempt.report.collected}
    except ForkyardError:
        found = {"verdict": "error", "collected": False}
    return found | {"seconds": time.perf_counter() - started}


def recipe(proposals):
    steps, request = proposals.recipes[0].steps, proposals.request
    foundation = takewhile(lambda step: not isinstance(step, Checkout), steps)
    python = next(step.python for step in steps if isinstance(step, PythonPackages))
    names = {path.name for path in request.tree.iterdir()}
    listed = ("-r /testbed/requirements.txt",) if "requirements.txt" in names else ()
    projects = (PythonProject(),) if names & {"pyproject.toml", "setup.py"} else ()
    packages = PythonPackages(python, datetime.now(UTC), ("pytest", *listed), projects=projects)
    return Recipe((*foundation, request.checkout, packages), PYTEST)

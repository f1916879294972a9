"""One recipe, from a project's declarations and the choice of interpreter and breadth."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from forkyard.ecosystems.protocol import Request
from forkyard.ecosystems.python import jobs, stand_ins, steps, suite
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Job
from forkyard.ecosystems.python.dependencies import Breadth, Chooser
from forkyard.ecosystems.python.installation import installation
from forkyard.ecosystems.python.interpreter import Interpreter, supported_from
from forkyard.recipes.recipe import Apt, Reason, Recipe, Step, Suite, Variables

_NO_GOOD = "the usual choice did not verify"
_FALLBACKS = {
    Breadth.USUAL: [],
    Breadth.FULL: [Reason("dependencies", "the development lists too", _NO_GOOD)],
    Breadth.LEAN: [Reason("dependencies", "not the lists and pins, only what tests use", _NO_GOOD)],
}


@dataclass(frozen=True)
class Planner:
    request: Request
    declared: Declarations
    code: Code

    def recipe(self, interpreter: Interpreter, breadth: Breadth) -> Recipe:
        python, as_of = interpreter.version, self.request.as_of or self.request.date
        job = jobs.choose(self.declared, python)
        tests, source = self._suite(job, breadth)
        selection = Chooser(
            self.declared,
            self.code,
            job,
            python,
            breadth,
            uses_pytest=tests is not None and bool(re.search(r"\bpy\.?test\b", tests.command)),
            outdated_tools=self.request.python is not None and supported_from(python) > as_of,
        ).select()
        if tests and tests.runner == "pytest" and "pytest-benchmark" in selection.names:
            # Each benchmark still runs, once.
            tests = replace(tests, command=f"{tests.command} --benchmark-disable")
        packages, why_dates = installation(self.declared, selection, interpreter, as_of)
        all_steps = (
            *steps.foundation(interpreter),
            *([Apt(self.request.apt)] if self.request.apt else []),
            self.request.checkout,
            packages,
            *self._finishing(interpreter, job),
        )
        why_tests = [Reason("tests", tests.command, source)] if tests else []
        reasons = (
            interpreter.reason,
            *why_dates,
            *_FALLBACKS[breadth],
            *selection.reasons,
            *why_tests,
        )
        return Recipe(all_steps, tests, reasons, self.declared.name)

    def _suite(self, job: Job | None, breadth: Breadth) -> tuple[Suite | None, str]:
        if given := self.request.suite:
            return given, "--test-command"
        return suite.choose(self.declared, self.code, job, may_infer=breadth is Breadth.USUAL)

    def _finishing(self, interpreter: Interpreter, job: Job | None) -> list[Step]:
        variables = jobs.variables(job)
        names = [] if self.declared.manifest else [".", "src"]
        names += filter(None, variables.pop("PYTHONPATH", "").split(":"))
        finishing: list[Step] = []
        if folders := [found.path for name in names if (found := self.declared.tree.folder(name))]:
            finishing.append(steps.importable(interpreter.version, dict.fromkeys(folders)))
        if saved := stand_ins.for_pytest(self.declared):
            finishing.append(saved[0])
            variables["PYTEST_ADDOPTS"] = saved[1]
        return [*finishing, Variables(variables)] if variables else finishing

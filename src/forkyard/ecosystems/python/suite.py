"""Deciding how a project's tests run."""

import posixpath
import shlex

from forkyard.ecosystems.python import pytest_command, unittest_command
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Job
from forkyard.recipes.recipe import TESTBED, Suite


def choose(
    declared: Declarations, code: Code, job: Job | None, *, may_infer: bool
) -> tuple[Suite | None, str]:
    """The suite, if there are tests, and the file that justifies it.

    With `may_infer`, the tests' style alone can speak for unittest.
    """
    is_configured = job is not None or declared.pytest is not None
    if not (code.tests or is_configured):
        return None, "default"
    own = None
    if not _uses_pytest(declared, code, job):
        own = unittest_command.declared(code, job)
        if may_infer and not own and not _lists_pytest(declared):
            own = unittest_command.inferred(code)
    words, source = own or pytest_command.compose(declared, code, job)
    is_certain = code.tests and (is_configured or code.tests_mention("def test"))
    suite = Suite(
        runner="unittest" if own else "pytest",
        command=shlex.join(words),
        directory=posixpath.normpath(f"{TESTBED}/{code.tree.path}"),
        optional=not is_certain,
    )
    return suite, source


def _uses_pytest(declared: Declarations, code: Code, job: Job | None) -> bool:
    is_run = job is not None and job.runs("pytest")
    return is_run or declared.pytest is not None or "pytest" in code.test_imports.required


def _lists_pytest(declared: Declarations) -> bool:
    groups = [needs for _, needs in declared.groups]
    lists = [*declared.extras.values(), *groups, *declared.environments, *declared.dependencies]
    return any(line.startswith("pytest") for needs in lists for line in needs.requirements)

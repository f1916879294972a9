"""The rules, in the order in which they are asked."""

from collections.abc import Iterator

from forkyard.ecosystems import rules
from forkyard.ecosystems.python.repairs import (
    building,
    httpbin,
    modules,
    plugins,
    releases,
    resolving,
    runners,
    variables,
)
from forkyard.ecosystems.python.repairs.case import Case
from forkyard.ecosystems.rules import Failure, Repair

RULES = (
    *resolving.RULES,
    *building.RULES,
    runners.ancient_pytest,
    runners.root_package,
    releases.breaking_release,
    *modules.RULES,
    *plugins.RULES,
    *runners.RULES,
    *variables.RULES,
    httpbin.httpbin_service,
    runners.working_directory,
    runners.setup_py_develop,
    runners.source_on_path,
    modules.optional_dependency,
    runners.own_runner,
)


def find(failure: Failure) -> Iterator[Repair]:
    """The changes that the evidence calls for, likeliest first."""
    return rules.apply(RULES, Case.of(failure))

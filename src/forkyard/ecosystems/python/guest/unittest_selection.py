"""Names unittest's tests, and narrows a suite to the plan."""

import os
import sys

from .journal import text
from .plan import prefixes


def leaves(suite):
    """Every test in a suite, however deeply it is nested."""
    if not hasattr(suite, "_tests"):
        if hasattr(suite, "id"):
            yield suite
        return
    for member in suite._tests:
        for test in leaves(member):
            yield test


def stands_for_module(test):
    """Whether the loader made this test up, for a module that failed or skipped on import."""
    return type(test).__module__ == "unittest.loader"


def identify(test):
    """The dotted name that selects a test."""
    if stands_for_module(test):
        return text(getattr(test, "forkyard_id", test._testMethodName))
    return text(test.id())


def class_name(cls):
    """A class as unittest spells it in ids and in the errors of its fixtures."""
    return text(cls.__module__ + "." + getattr(cls, "__qualname__", cls.__name__))


def normalise(spelling):
    """The id that a user means. unittest takes paths as well as dotted names."""
    return os.path.relpath(spelling) if os.path.exists(spelling.encode("utf-8")) else spelling


def prune(suite, plan):
    """Remove the tests that the plan doesn't want, and keep the nesting."""
    kept = []
    for member in suite._tests:
        if hasattr(member, "_tests"):
            prune(member, plan)
            kept.append(member)
        elif not hasattr(member, "id") or _is_wanted(member, plan):
            kept.append(member)
    suite._tests[:] = kept


def _is_wanted(test, plan):
    name = identify(test)
    lineage = prefixes(name, ["."])
    if stands_for_module(test):
        lineage += [selected for selected in plan.selected if _may_be_in(selected, name)]
    else:
        lineage += [class_name(type(test))] + _paths(type(test).__module__)
    return plan.wants(name, lineage)


def _may_be_in(selected, module):
    file = "/" + module.replace(".", "/") + ".py"
    return selected.startswith(module + ".") or ("/" + selected).endswith(file)


def _paths(module):
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file:
        return []
    source = os.path.splitext(os.path.relpath(file))[0] + ".py"
    return prefixes(text(source), ["/"]) + ["."]

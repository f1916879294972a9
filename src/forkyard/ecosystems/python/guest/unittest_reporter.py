"""Reports whatever runs a unittest suite: `python -m unittest`, Django, a project's own script."""

from . import claim
from .journal import Journal, describe, text
from .plan import Plan, is_abandoned
from .unittest_listener import Listener
from .unittest_selection import identify, leaves, normalise, prune, stands_for_module


def install(unittest):
    """Wrap the loader, to name a module that hangs on import, and the suite, to see results."""
    _wrap(unittest.TestLoader, "_get_module_from_name", _import_discovered)
    _wrap(unittest.TestLoader, "loadTestsFromName", _load_named)
    _wrap(unittest.TestSuite, "run", _run_suite)


def _wrap(owner, name, wrapper):
    """Route a method through `wrapper(original, ...)`, for the outermost runner alone."""
    original = vars(owner)[name]

    def method(*args, **kwargs):
        if not claim.acquire():
            return original(*args, **kwargs)
        try:
            return wrapper(original, *args, **kwargs)
        finally:
            claim.release()

    method.__name__, method.__doc__, method.__wrapped__ = name, original.__doc__, original
    setattr(owner, name, method)


def _import_discovered(original, loader, name):
    if is_abandoned(text(name)):
        raise ImportError("importing it stopped an earlier run")
    journal = Journal()
    journal.emit("enter", id=name, stage="collection")
    try:
        return original(loader, name)
    finally:
        journal.emit("leave", id=name)


def _load_named(original, loader, name, *args, **kwargs):
    if is_abandoned(text(name)):
        return loader.suiteClass()
    journal = Journal()
    journal.emit("enter", id=name, stage="collection")
    # If an exception here ends the runner, the scope stays open and takes the blame.
    suite = original(loader, name, *args, **kwargs)
    journal.emit("leave", id=name)
    for test in leaves(suite):
        if stands_for_module(test):
            test.forkyard_id = name  # The loader keeps only one part of a dotted name.
    return suite


def _run_suite(original, suite, result, *args, **kwargs):
    journal = Journal()
    journal.emit("begin")
    plan = Plan(journal, normalise)
    if plan.partial:
        prune(suite, plan)
        # Having nothing left to run must not stop `python -m unittest a && python -m unittest b`.
        if not suite.countTestCases() and getattr(result, "testsRun", None) == 0:
            result.testsRun = 1
    journal.emit_each("found", [identify(test) for test in leaves(suite)])
    journal.emit("collected")
    problem = ""
    try:
        with Listener(journal, suite, result):
            return original(suite, result, *args, **kwargs)
    except BaseException as error:
        problem = describe(error)
        raise
    finally:
        journal.emit("end", problem=problem)

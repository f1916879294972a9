"""Turns the calls that a unittest suite makes on its result object into events."""

import unittest

from .journal import describe, first_line, text
from .traffic import Traffic
from .unittest_selection import class_name, identify, leaves, stands_for_module

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "error",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "xpassed",
}
_ABSENT = object()


class Listener(object):
    """A context in which one result object is overheard. It works as it did before."""

    def __init__(self, journal, suite, result):
        self._journal = journal
        self._result = result
        self._patched = []
        self._current = None
        self._traffic = Traffic()
        self._members = {}
        for test in leaves(suite):
            for scope in (text(type(test).__module__), class_name(type(test))):
                self._members.setdefault(scope, []).append(identify(test))

    def __enter__(self):
        self._patch(self._result, "failfast", False)
        self._overhear("startTest", self._start)
        self._overhear("stopTest", self._stop)
        self._overhear("addSubTest", self._subtest)
        for method, outcome in _OUTCOMES.items():
            self._overhear(method, self._record, outcome)
        self._watch("_handleModuleFixture", "setUpModule", _next_module)
        self._watch("_handleClassSetUp", "setUpClass", _next_class)
        self._watch("_tearDownPreviousClass", "tearDownClass", _previous_class)
        self._watch("_handleModuleTearDown", "tearDownModule", _previous_module)

    def __exit__(self, *_):
        for owner, name, previous in reversed(self._patched):
            if previous is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, previous)

    def _patch(self, owner, name, value):
        self._patched.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def _overhear(self, name, listen, *fixed):
        original = getattr(self._result, name, None)

        def method(*args, **kwargs):
            listen(*(fixed + args + tuple(kwargs.values())))
            return original(*args, **kwargs)

        if original:
            self._patch(self._result, name, method)

    def _watch(self, name, stage, find_scope):
        """Announce shared fixtures, which run between tests and can hang like them."""
        original = vars(unittest.TestSuite)[name]

        def method(suite, *args):
            test, result = (None,) * (2 - len(args)) + args
            previous = getattr(result, "_previousTestClass", None)
            changing = result is self._result and type(test) is not previous
            scope = changing and find_scope(type(test), previous)
            if not scope:
                return original(suite, *args)
            self._journal.emit("enter", id=scope, stage=stage)
            original(suite, *args)
            return self._journal.emit("leave", id=scope)

        self._patch(unittest.TestSuite, name, method)

    def _start(self, test):
        # A test may run others against this same result. They are part of it.
        if self._current is None:
            self._current = test, identify(test)
            self._traffic.mark()
            self._journal.emit("start", id=self._current[1])

    def _stop(self, test):
        if self._current and self._current[0] is test:
            self._journal.emit("stop", id=self._current[1])
            self._current = None

    def _subtest(self, test, subtest, error):
        if error:
            failed = issubclass(error[0], test.failureException)
            self._record("failed" if failed else "error", test, error)

    def _record(self, outcome, test, detail="", *_):
        message = describe(detail[1]) if isinstance(detail, tuple) else first_line(detail or "")
        if stands_for_module(test) and outcome == "error":
            self._journal.emit("uncollected", id=identify(test), message=_import_error(detail))
            return
        if self._current and outcome in ("failed", "error"):
            message = self._traffic.noted(message)
        for name in self._subjects(test):
            self._journal.emit("result", id=name, outcome=outcome, message=message)

    def _subjects(self, test):
        if self._current:
            return [self._current[1]]
        if type(test).__name__ != "_ErrorHolder":
            return [identify(test)]
        fixture, _, scope = text(test.id()).rstrip(")").partition(" (")
        return self._members.get(scope, [scope]) if fixture.startswith("setUp") else [scope]


def _import_error(detail):
    """The loader's message is a whole traceback, whose end says the most."""
    lines = text(detail[1]).strip().splitlines()
    return first_line(lines[-1]) if len(lines) > 1 else describe(detail[1])


def _next_module(cls, previous):
    return cls.__module__


def _next_class(cls, previous):
    return class_name(cls)


def _previous_class(cls, previous):
    return previous and class_name(previous)


def _previous_module(cls, previous):
    return previous and previous.__module__

"""Names pytest's tests as its command line does, and narrows a run to the plan."""

import os

import pytest
from _pytest.runner import CollectReport

from .journal import text
from .plan import Plan, prefixes


class Names(object):
    """Node ids start from the rootdir, but the command line selects from where it was run."""

    def __init__(self):
        self.rootdir = self._start = text(os.getcwd())
        self.grouped = False
        self._paths = {}
        self._names = {}

    def learn(self, node):
        """The id of a collector or test."""
        path = getattr(node, "path", None) or node.fspath.strpath
        name = self._names[node.nodeid] = self._relative(text(path)) + _tail(node.nodeid)
        return name

    def of(self, nodeid):
        """The id for a node id, even one that only an xdist worker has seen."""
        if nodeid not in self._names:
            name = text(nodeid)
            if self.grouped and name.rfind("@") > max(name.rfind("]"), name.rfind("::")):
                name = name.rpartition("@")[0]
            path = os.path.join(self.rootdir, name.partition("::")[0])
            self._names[nodeid] = self._relative(path) + _tail(name)
        return self._names[nodeid]

    def normalise(self, spelling):
        """The id that a user means by "./tests/" or an absolute path."""
        return self._relative(spelling.partition("::")[0]) + _tail(spelling)

    def _relative(self, path):
        if path not in self._paths:
            self._paths[path] = os.path.relpath(os.path.join(self._start, path), self._start)
        return self._paths[path]


def _tail(nodeid):
    """What follows the path, less the "()" that pytest 3 puts after a class."""
    _, separator, rest = text(nodeid).partition("::")
    names, bracket, parameters = rest.partition("[")
    return separator + names.replace("::()", "") + bracket + parameters


def _lineage(name):
    path = name.partition("::")[0]
    names, bracket, _ = name[len(path) :].partition("[")
    inner = [path + prefix for prefix in prefixes(names, ["::"])]
    return prefixes(path, ["/"]) + inner + ([name] if bracket else []) + ["."]


class Selection(object):
    """The plugin that leaves out what the plan doesn't want."""

    def __init__(self, journal, names):
        self._names = names
        self._plan = Plan(journal, names.normalise)
        self._beneath = {}
        for selected in self._plan.selected:
            for name in _lineage(selected):
                self._beneath.setdefault(name, []).append(selected)

    def concerns(self, name):
        """Whether a collector that gave no tests might have held selected ones."""
        if not self._plan.selected:
            return True
        if name.endswith("/__init__.py"):
            name = os.path.dirname(name)
        return self._plan.recognise(_lineage(name) + self._beneath.get(name, []))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config):
        # xdist's workers would collect for themselves, and they know nothing of the plan.
        if self._plan.partial and hasattr(config.option, "numprocesses"):
            vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector):
        if not self._plan.partial or isinstance(collector, pytest.Session):
            return None
        name = self._names.learn(collector)
        if name in self._plan.abandoned or self._is_unselected_file(collector, name):
            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def _is_unselected_file(self, collector, name):
        if not self._plan.selected or not isinstance(collector, pytest.File):
            return False
        # Before pytest 8 a package is a file, and a test named in the arguments must be found.
        if name.endswith("__init__.py") or any("::" in arg for arg in collector.config.args):
            return False
        lineage = _lineage(name)
        return name not in self._beneath and not any(n in self._plan.selected for n in lineage)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items):
        yield
        if self._plan.partial:
            named = [(self._names.learn(item), item) for item in items]
            items[:] = [item for name, item in named if self._plan.wants(name, _lineage(name))]

    def pytest_sessionfinish(self, session):
        # Having nothing left to run must not stop `pytest a && pytest b`.
        if self._plan.partial and session.exitstatus == 5:
            session.exitstatus = 0

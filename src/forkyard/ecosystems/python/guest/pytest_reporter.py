"""Reports a run of pytest, from version 3 on."""

import os
import re
import sys

import pytest

from . import claim
from .journal import Journal, describe, first_line, text
from .pytest_selection import Names, Selection
from .traffic import Traffic

_EXCEPTION = re.compile(r"   [\w.]+(Error|Exception|Exit|Warning|Configured|NotFound)\b")
_BROKEN_OFF = {2: "it was interrupted", 3: "an internal error", 4: "a usage error"}


def configure(prepare, args=None, plugins=None, **options):
    """Call pytest's `prepare` with the reporter added. The caller holds the claim."""
    journal, names = Journal(), Names()
    selection = Selection(journal, names)
    plugins = list(plugins or ()) + [selection, Reporter(journal, names, selection)]
    journal.emit("begin")
    try:
        return prepare(_never_stopping(args), plugins, **options)
    except BaseException as error:
        # Before pytest 4 a usage error just exits, and only the console says why.
        if not isinstance(error, SystemExit):
            journal.emit("end", problem=_explain(error))
        claim.release()
        raise


def _never_stopping(args):
    """Undo -x. It takes an argument, because xdist's workers parse the arguments afresh."""
    args = sys.argv[1:] if args is None else args
    if not isinstance(args, (list, tuple)):
        return args
    args = list(args)
    args.insert(args.index("--") if "--" in args else len(args), "--maxfail=0")
    return args


def _explain(error):
    if not isinstance(error, pytest.UsageError):
        return describe(error)
    lines = [line for line in text(error).splitlines() if not line.startswith(("usage:", " "))]
    return first_line("\n".join(lines)) or describe(error)


class Reporter(object):
    """The plugin that turns pytest's reports into events."""

    def __init__(self, journal, names, selection):
        self._journal = journal
        self._names = names
        self._selection = selection
        self._problem = ""
        self._traffic = Traffic()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config):
        self._names.rootdir = text(getattr(config, "rootpath", None) or config.rootdir.strpath)
        self._names.grouped = getattr(config.option, "dist", None) == "loadgroup"
        config.option.continue_on_collection_errors = True
        config._inicache["cache_dir"] = os.path.join(claim.FOLDER, "cache")
        outcome = yield
        if outcome.excinfo:
            self._journal.emit("end", problem=_explain(outcome.excinfo[1]))
        elif outcome.get_result() in _BROKEN_OFF:
            self._journal.emit("end", problem=self._problem or _BROKEN_OFF[outcome.get_result()])
        else:
            self._journal.emit("end")
        claim.release()

    def pytest_internalerror(self, excinfo):
        self._problem = describe(excinfo.value)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector):
        if isinstance(collector, pytest.Session):
            yield
            return
        name = self._names.learn(collector)
        self._journal.emit("enter", id=name, stage="collection")
        outcome = yield
        if not outcome.excinfo:
            self._journal.emit("leave", id=name)

    def pytest_collectreport(self, report):
        name = self._names.of(report.nodeid)
        if report.passed or not self._selection.concerns(name):
            return
        if report.failed:
            self._journal.emit("uncollected", id=name, message=_message(report))
        else:
            self._journal.emit("result", id=name, outcome="skipped", message=_message(report))

    def pytest_deselected(self, items):
        self._journal.emit_each("deselected", [self._names.learn(item) for item in items])

    def pytest_collection_finish(self, session):
        self._found([self._names.learn(item) for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids):
        self._found([self._names.of(nodeid) for nodeid in ids])

    def _found(self, names):
        self._journal.emit_each("found", names)
        self._journal.emit("collected")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item):
        # Files outside the rootdir can share node ids, so the test at hand decides.
        self._names.learn(item)
        self._traffic.mark()  # Not reached under xdist, whose tests share the counters.
        yield

    def pytest_runtest_logstart(self, nodeid):
        self._journal.emit("start", id=self._names.of(nodeid))

    def pytest_runtest_logreport(self, report):
        name, outcome = self._names.of(report.nodeid), _outcome(report)
        if outcome:
            message = self._traffic.noted(_message(report)) if report.failed else _message(report)
            self._journal.emit("result", id=name, outcome=outcome, message=message)
        if report.when not in ("setup", "call"):
            self._journal.emit("stop", id=name)


def _outcome(report):
    """What one phase says of its test, if anything. Failures outrank the rest when merged."""
    if report.failed:
        return "failed" if report.when == "call" else "error"
    if type(report).__name__.lower() == "subtestreport":
        return None
    expected_to_fail = hasattr(report, "wasxfail")
    if report.skipped:
        return "xfailed" if expected_to_fail else "skipped"
    if report.passed and report.when == "call":
        return "xpassed" if expected_to_fail else "passed"
    return None


def _message(report):
    if hasattr(report, "wasxfail") and not report.failed:
        return first_line(report.wasxfail)
    details = report.longrepr
    if details is None:
        return ""
    if isinstance(details, (tuple, list)):
        return first_line(details[-1]).replace("Skipped: ", "", 1)
    if getattr(details, "reprcrash", None):
        return _with_origin(first_line(details.reprcrash.message), details)
    marked = [line[1:] for line in text(details).splitlines() if line.startswith("E  ")]
    raised = [line for line in marked if _EXCEPTION.match(line)]
    return first_line((raised or marked or [details])[-1])


def _with_origin(message, details):
    """A library's own exception often hides the one that shows the cause."""
    chain = getattr(details, "chain", ())
    first = chain[0][1] if len(chain) > 1 else None
    origin = first_line(first.message) if first else ""
    return message if origin in message else message[:250] + " (from " + origin[:200] + ")"

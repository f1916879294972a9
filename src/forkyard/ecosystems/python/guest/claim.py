"""Only the outermost runner reports. Any that starts under it is some test's own business."""

import os

from . import __path__

FOLDER = os.path.dirname(__path__[0])
"""Holds everything that was injected, the plan and the report."""

_hidden = []


def acquire():
    """Become the outermost runner and hide the injected variables, unless there is one already."""
    if _hidden or any(os.path.exists(_marker(pid)) for pid in _ancestors()):
        return False
    try:
        os.mkdir(_marker(os.getpid()))
    except OSError:
        return False  # It runs as another user, who couldn't write the report either.
    _hidden.append(_hide_variables())
    return True


def release():
    """Let a later runner report, in this process or in a child."""
    for name in _hidden.pop():
        rest = os.environ.get(name)
        if not rest:
            os.environ[name] = FOLDER
        elif name == "PYTHONPATH":
            os.environ[name] = FOLDER + os.pathsep + rest
    try:
        os.rmdir(_marker(os.getpid()))
    except OSError:
        pass  # A test forked, and this is the child.


def _hide_variables():
    names = []
    for name in ("PYTHONPATH", "PYTHONUSERBASE", "FORKYARD_REPORTS"):
        entries = os.environ.get(name, "").split(os.pathsep)
        if FOLDER in entries:
            names.append(name)
            os.environ[name] = os.pathsep.join(entry for entry in entries if entry != FOLDER)
            if not os.environ[name]:
                del os.environ[name]
    return names


def _marker(pid):
    """For children started with a copy of the variables that was made before they were hidden."""
    return os.path.join(FOLDER, "runner-" + str(pid))


def _ancestors():
    pid = os.getppid()
    while pid > 1:
        yield pid
        try:
            with open("/proc/" + str(pid) + "/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        except EnvironmentError:
            return

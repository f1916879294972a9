"""Waits for a test runner to be imported. Every Python process of a test command pays for this."""

import os
import site
import sys

from . import claim, load


def install():
    """Take the injected folders off the import path, and watch for the runners."""
    _restore_user_site()
    sys.path[:] = [entry for entry in sys.path if not entry.startswith(claim.FOLDER)]
    watcher = _ImportWatcher({"unittest": _hook_unittest, "_pytest.config": _hook_pytest})
    sys.meta_path.insert(0, watcher)


def _restore_user_site():
    if os.environ.get("PYTHONUSERBASE") != claim.FOLDER:
        return
    injected = site.USER_SITE
    site.USER_BASE = os.path.expanduser("~/.local")
    if injected:
        site.USER_SITE = injected.replace(claim.FOLDER, site.USER_BASE)
    if injected in sys.path and os.path.isdir(site.USER_SITE):
        sys.path[sys.path.index(injected)] = site.USER_SITE
        site.addsitedir(site.USER_SITE)


def _hook_unittest(module):
    load("journal", "traffic", "plan", "unittest_selection", "unittest_listener")
    load("unittest_reporter").install(module)


def _hook_pytest(module):
    if not hasattr(module, "_prepareconfig"):
        raise SystemExit("forkyard needs pytest 3 or later")
    prepare = module._prepareconfig

    def prepare_with_reporter(*args, **kwargs):
        if not claim.acquire():
            return prepare(*args, **kwargs)
        load("journal", "traffic", "plan", "pytest_selection")
        return load("pytest_reporter").configure(prepare, *args, **kwargs)

    module._prepareconfig = prepare_with_reporter


class _ImportWatcher(object):
    """Calls a hook with its module, just after that is first imported."""

    def __init__(self, hooks):
        self._hooks = hooks
        for name in set(hooks).intersection(sys.modules):
            hooks.pop(name)(sys.modules[name])

    def find_spec(self, name, path=None, target=None):
        if name not in self._hooks:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    self._follow(spec.loader)
                    return spec
        return None

    def _follow(self, loader):
        execute = loader.exec_module

        def execute_then_hook(module):
            execute(module)
            if module.__name__ in self._hooks:
                self._hooks.pop(module.__name__)(module)

        loader.exec_module = execute_then_hook

    if sys.version_info[0] == 2:

        def find_module(self, name, path=None):
            return self if name in self._hooks else None

        def is_package(self, name):
            return True  # `python -m unittest` asks.

        def load_module(self, name):
            hook = self._hooks.pop(name)
            __import__(name)
            hook(sys.modules[name])
            return sys.modules[name]

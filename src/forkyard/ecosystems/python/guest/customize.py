"""Injected as both `sitecustomize` and `usercustomize`, which Python imports as it starts.

A command that sets PYTHONPATH loses the first, and a virtual environment ignores the second.
"""

import os
import sys


def _start():
    folder = os.path.dirname(__file__).split("/lib/")[0] + "/_forkyard"
    package = sys.modules["_forkyard"] = type(sys)("_forkyard")
    package.__path__ = [folder]
    with open(folder + "/loading.py", "rb") as file:
        exec(compile(file.read(), "<forkyard>", "exec"), vars(package))
    package.load("claim", "startup").install()
    _yield_to_namesake(__name__)


def _yield_to_namesake(name):
    """Import the module that this one hid, if there is one."""
    # Python 2 empties a module once nothing refers to it, so this reference must outlive the call.
    this = sys.modules["_forkyard"].customize = sys.modules.pop(name)
    try:
        __import__(name)
    except ImportError as error:
        if name not in str(error):
            raise
    finally:
        sys.modules.setdefault(name, this)


_start()

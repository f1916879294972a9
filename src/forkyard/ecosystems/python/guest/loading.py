"""Loads the injected package's modules as code without a file, which coverage leaves out.

`customize` runs this as the body of the package `_forkyard`, and sets its `__path__`.
"""

import os
import sys


def load(*names):
    """Load these modules, each after those that it imports, and return the last."""
    package = sys.modules[__name__]
    for name in names:
        if not hasattr(package, name):
            module = sys.modules[__name__ + "." + name] = type(sys)(__name__ + "." + name)
            module.__package__ = __name__
            with open(os.path.join(package.__path__[0], name + ".py"), "rb") as file:
                exec(compile(file.read(), "<forkyard " + name + ">", "exec"), vars(module))
            setattr(package, name, module)
    return getattr(package, names[-1])

"""What to put in a sandbox so that pytest and unittest report their results.

Nothing is installed: Python imports the reporters as it starts, from a folder outside the
environment. They select tests themselves, from the plan, so no command line is rewritten.
"""

from importlib import resources

from forkyard.results.events import Injection

_VERSIONS = (
    "2.7",
    *(f"3.{minor}" for minor in range(5, 20)),
    *(f"3.{minor}t" for minor in range(13, 20)),
)


def injection(folder: str) -> Injection:
    """The files and variables that make any Python under a command report to `folder`."""
    guest = resources.files("forkyard.ecosystems.python").joinpath("guest")
    sources = {
        file.name: file.read_bytes() for file in guest.iterdir() if file.name.endswith(".py")
    }
    customize = sources.pop("customize.py")
    files = {f"_forkyard/{name}": source for name, source in sources.items()}
    files["sitecustomize.py"] = customize
    files["cache/.keep"] = b""  # pytest's cache goes here, and some plugins expect it to exist.
    for version in _VERSIONS:
        files[f"lib/python{version}/site-packages/usercustomize.py"] = customize
    return Injection(files, prepend={"PYTHONPATH": folder}, defaults={"PYTHONUSERBASE": folder})

"""The files in which version managers and hosting services name an interpreter."""

import re

from forkyard.ecosystems.python.declarations import Declarations, Fact

_VERSION = re.compile(r"^\s*(?:c?python[-@ ]*)?([23]\.\d+)", re.M)


def read(declared: Declarations) -> None:
    for file in declared.tree.files(".python-version", "runtime.txt", ".tool-versions"):
        versions = _VERSION.findall(file.text())
        declared.pinned_python += [Fact(version, file.path) for version in versions]

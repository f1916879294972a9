"""PKG-INFO, the metadata that a source release carries."""

import re
from collections import defaultdict

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats.classifiers import read_classifiers


def read(declared: Declarations) -> None:
    """Fill in what the manifests compute in ways that can't be followed."""
    file = declared.tree.file("PKG-INFO")
    if file is None:
        return
    headers = defaultdict(list)
    for key, value in re.findall(r"^([\w-]+): *(.+)", file.text().partition("\n\n")[0], re.M):
        headers[key.lower()].append(value.strip())
    declared.name = next(map(lines.normalise, headers["name"]), declared.name)
    declared.required_python += [Fact(value, file.path) for value in headers["requires-python"]]
    read_classifiers(declared, headers["classifier"], file.path)
    for extra in headers["provides-extra"]:
        declared.extras.setdefault(lines.normalise(extra), Needs(file.path))
    if not any(declared.dependencies):
        plain = [line for line in headers["requires-dist"] if not re.search(r"\bextra\s*==", line)]
        declared.dependencies.append(Needs(file.path, lines.clean(plain)))

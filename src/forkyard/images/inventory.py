"""The packages in any environment, as its own files list them. Nothing in it is run."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from forkyard.recipes.recipe import Package
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

_DATABASES = ("/var/lib/dpkg/status", "/lib/apk/db/installed")
_METADATA = r"/(?:site|dist)-packages/([\w.]+)-([^-/]+)(?:-py[^/]*)?\.(?:dist|egg)-info$"
_READ = ("debian", "alpine", "python", "python-build")


def packages(workspace: Workspace, environment: Environment) -> list[Package]:
    """Debian's, Alpine's and Python's as they are now, and those of other kinds as built."""
    stack = workspace.mountable(environment.layers, workspace.new_path())
    arguments = stack, list(_DATABASES), _METADATA
    (dpkg, apk), paths = workspace.store.launcher.as_owner("surveying.survey", *arguments)
    releases = (match.groups() for path in paths if (match := re.search(_METADATA, path)))
    found = {
        *_paragraphs("debian", dpkg, "Package: ", "Version: ", " ok installed\n"),
        *_paragraphs("alpine", apk, "P:", "V:", ""),
        *(Package("python", canonicalize_name(name), version) for name, version in releases),
        *(Package(p.kind, p.name, p.version) for p in environment.packages if p.kind not in _READ),
    }
    return sorted(found)


def _paragraphs(kind: str, text: str, name: str, version: str, sign: str) -> Iterator[Package]:
    for paragraph in text.split("\n\n"):
        named, numbered = (re.search(rf"(?m)^{key}(\S+)", paragraph) for key in (name, version))
        if named and numbered and sign in paragraph:
            yield Package(kind, named[1], numbered[1])

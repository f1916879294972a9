"""Which of a tree's files are the project's own, as the evidence for what language it is in."""

import posixpath
import re
from functools import cached_property
from itertools import islice

from forkyard.ecosystems.tree import Tree

_MOST_FILES = 200_000
_PERIPHERAL = re.compile(
    r"(^|/)(docs?|examples?|samples?|demos?|bench(marks?)?|asv\w*|fuzz(ing)?|scripts|tools"
    r"|_?vendor(ed)?|third[-_]?party|extern(al)?)(/|$)"
)
_FOREIGN = re.compile(r"\..*|node_modules|vendor|third[-_]?party|testdata|_*fixtures?_*|renv")
_INNER = re.compile(r"(?:^|/)(?:src|tests?|spec)/")
"""Below these, a folder such as "example" is part of a package's name."""
_NO_PROJECTS = re.compile(r"(^|/)(tests?|spec|e2e|templates?|website|site)(/|$)")


def is_peripheral(path: str) -> bool:
    """Whether a path lies among documentation, examples or other people's code."""
    return bool(_PERIPHERAL.search(path.lower()))


class Census:
    """The tree is walked once, when first asked."""

    def __init__(self, root: Tree) -> None:
        self.root = root

    def matching(self, pattern: str, folder: str = ".") -> list[str]:
        """The paths in a folder, relative to it, in which a regular expression is found."""
        start, search = "" if folder == "." else f"{folder}/", re.compile(pattern).search
        inside = (path.removeprefix(start) for path in self._paths if path.startswith(start))
        return list(filter(search, inside))

    def projects(self, *manifests: str) -> list[Tree]:
        """The root if it has one of the files, else the topmost folders near it that do."""
        if self.root.files(*manifests):
            return [self.root]
        found: dict[str, Tree] = {}
        for folder in self.root.folders("[!.]*", "[!.]*/[!.]*"):
            path = folder.path
            is_foreign = any(map(_FOREIGN.fullmatch, path.split("/")))
            is_aside = is_foreign or is_peripheral(path) or _NO_PROJECTS.search(path.lower())
            if (
                path.isprintable()
                and not is_aside
                and posixpath.dirname(path) not in found
                and folder.files(*manifests)
            ):
                found[path] = folder
        return list(found.values())

    @cached_property
    def _paths(self) -> list[str]:
        files = self.root.walk(lambda name, _: bool(_FOREIGN.fullmatch(name)))
        paths = (file.path for file in islice(files, _MOST_FILES))
        above = ((path, _INNER.split(path)[0]) for path in paths if path.isprintable())
        return [path for path, top in above if not is_peripheral(top)]

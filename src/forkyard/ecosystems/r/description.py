"""What a DESCRIPTION file and a renv.lock declare."""

import re
from dataclasses import dataclass

from forkyard.ecosystems import documents
from forkyard.ecosystems.tree import Tree

TOOLS = ("pkgbuild", "pkgload", "testthat")
"""What runs the tests. These come built from conda-forge, since compiling them takes minutes."""

_WITH_R = frozenset(
    [
        "R",
        "base",
        "compiler",
        "datasets",
        "graphics",
        "grDevices",
        "grid",
        "methods",
        "parallel",
        "splines",
        "stats",
        "stats4",
        "tcltk",
        "tools",
        "utils",
    ]
)
_FOR_AUTHORS = frozenset(
    ("covr", "devtools", "lintr", "pkgdown", "roxygen2", "spelling", "styler", "usethis")
)


@dataclass(frozen=True)
class Declared:
    name: str | None
    r: str
    """A range, or the locked version."""
    required: tuple[str, ...]
    suggested: tuple[str, ...]
    is_locked: bool


def read(folder: Tree) -> Declared:
    """Raises InputError for a malformed file."""
    fields: dict[str, str] = {}
    if file := folder.file("DESCRIPTION"):
        fields = dict(re.findall(r"(?m)^([\w@/.-]+):(.*(?:\n[ \t].*)*)", file.text()))
        if not fields:
            raise file.malformed("expected Field: value", 1)
    lock = documents.json_object(locked) if (locked := folder.file("renv.lock")) else {}
    least = re.search(r"\bR\s*\(([^)]*)\)", fields.get("Depends", ""))
    lists = ",".join(fields.get(name, "") for name in ("Depends", "Imports", "LinkingTo"))
    return Declared(
        name=fields.get("Package", "").strip() or None,
        r=documents.string(documents.table(lock, "R").get("Version"))
        or (least[1] if least else ""),
        required=_names(",".join([lists, *documents.table(lock, "Packages")]), ()),
        suggested=_names(fields.get("Suggests", ""), _FOR_AUTHORS),
        is_locked=bool(lock),
    )


def _names(listed: str, unwanted: frozenset[str] | tuple[()]) -> tuple[str, ...]:
    names = dict.fromkeys(re.findall(r"(?:^|,)\s*([A-Za-z][\w.]*)", listed))
    return tuple(name for name in names if name not in _WITH_R and name not in (*TOOLS, *unwanted))

"""Which Debian package holds a header, a library or a program: an index that is made once."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from forkyard import progress
from forkyard.errors import ForkyardError
from forkyard.images.base_origin import architecture
from forkyard.store.locks import locked
from forkyard.store.store import Store

_FORMAT = 1
_PAUSE = 600
"""Seconds after a failure in which no new try is made."""
_LARGEST = 1_500_000
"""Kilobytes, with all dependencies, of the largest package that is installed unasked."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -64000;
CREATE TABLE files (
    name TEXT COLLATE NOCASE, path TEXT, package TEXT, PRIMARY KEY (name, path, package)
) WITHOUT ROWID;
CREATE TABLE packages (name TEXT PRIMARY KEY, size INT, needs TEXT, dependents INT) WITHOUT ROWID;
"""
_FILES = """
SELECT path, package FROM files JOIN packages ON packages.name = package
WHERE files.name BETWEEN ? AND ? ORDER BY dependents DESC, size, package, path
"""
_SIZE = """
WITH RECURSIVE closure(name) AS (
    VALUES (?) UNION SELECT value FROM closure JOIN packages USING (name), json_each(needs)
)
SELECT total(size) FROM closure CROSS JOIN packages USING (name)
"""

_failed_at: dict[Path, float] = {}


def files_named(store: Store, name: str) -> list[tuple[str, str]]:
    """The path and package of each file with a name, in any letter case. The most used are first.

    "libx.so" finds "libx.so.1" too. If the index can't be had, this warns and finds nothing.
    """
    path = store.cache("debian") / f"contents-{architecture()}-{_FORMAT}.sqlite"
    try:
        return _look_up(path, name) if path.exists() or _try_making(store, path) else []
    except sqlite3.DatabaseError:
        path.unlink(missing_ok=True)
        return _look_up(path, name) if _try_making(store, path) else []


def _look_up(path: Path, name: str) -> list[tuple[str, str]]:
    last = f"{name}.:" if name.endswith(".so") else name  # ":" comes just after the digits.
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as index:
        found = index.execute(_FILES, (name, last)).fetchall()
        packages = {package for _, package in found}
        sizes = {package: index.execute(_SIZE, [package]).fetchone()[0] for package in packages}
    return [(file, package) for file, package in found if sizes[package] <= _LARGEST]


def _try_making(store: Store, path: Path) -> bool:
    with locked(path.parent, waiting="Waiting for another process: indexing Debian's files"):
        if not path.exists() and time.monotonic() > _failed_at.get(path, -_PAUSE) + _PAUSE:
            try:
                _make(store, path)
            except (ForkyardError, OSError, sqlite3.Error) as error:
                _failed_at[path] = time.monotonic()
                cause = error.cause if isinstance(error, ForkyardError) else f"{error}."
                progress.warn(
                    f"Debian's files can't be looked up: {cause} "
                    "Name the packages that the project needs with --apt."
                )
        return path.exists()


def _make(store: Store, path: Path) -> None:
    from forkyard.images import debian_lists

    progress.step("Indexing Debian's files, once: about 55 MB to download")
    files, packages = debian_lists.fetch(store)
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial)) as index:
        index.executescript(_SCHEMA)
        index.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", files)
        index.executemany("INSERT INTO packages VALUES (?, ?, ?, ?)", packages)
        index.commit()
    partial.replace(path)

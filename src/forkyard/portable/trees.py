"""A source as a lock knows it: by a hash of its files, which is the same on every machine."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from forkyard import progress
from forkyard.errors import InputError
from forkyard.images.executor import stage
from forkyard.portable.lock import FILE
from forkyard.recipes.recipe import MTIME, TESTBED, Checkout
from forkyard.sources.locate import locate
from forkyard.sources.source import Source, fingerprint, nothing
from forkyard.store.workspace import Workspace

_UNDATED = datetime.fromtimestamp(MTIME, UTC)
"""A lock's steps have their own dates."""


def digest(tree: Path) -> str:
    """Of each file's path, content and right to run. Histories and locks are left out."""
    total = hashlib.sha256()
    for path in _files(tree):
        if path.is_symlink():
            facts = b"link %b" % os.fsencode(os.readlink(path))
        else:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest().encode()
            facts = b"%b %b" % (b"program" if path.stat().st_mode & 0o100 else b"file", content)
        total.update(b"%b\0%b\0" % (os.fsencode(path.relative_to(tree)), facts))
    return f"sha256:{total.hexdigest()}"


def in_layer(workspace: Workspace, layer: str) -> Path:
    return workspace.store.layers / layer / TESTBED.lstrip("/")


def stored(workspace: Workspace, checkout: Checkout, layer: str) -> Source:
    """The source that a layer holds."""
    tree = in_layer(workspace, layer)
    if tree.is_symlink() or not tree.is_dir():
        raise InputError("The bundle's source is not a folder.")

    def write(into: Path) -> None:
        shutil.copytree(tree, into, symlinks=True, dirs_exist_ok=True, ignore=_special)

    return Source(
        name="project",
        reference=checkout.reference,
        revision=checkout.revision,
        date=_UNDATED,
        date_source="the lock",
        digest=fingerprint("layer", layer),
        write=write,
    )


def find(workspace: Workspace, checkout: Checkout, folder: Path) -> Source:
    """The source that a lock in a folder names. Raises InputError if its files are others now."""
    store, reference = workspace.store, checkout.reference
    if checkout.digest == digest(Path(os.devnull)):
        return nothing("project", _UNDATED, "the lock")
    if is_local := reference.startswith(("/", ".")):
        reference = os.path.normpath(folder / reference)
    is_release = reference.startswith("pypi:")
    # A folder may have had changes beyond its commit, or may have moved on since.
    revisions = [None] * (is_local or is_release) + [checkout.revision] * (not is_release)
    for tried, revision in enumerate(dict.fromkeys(revisions)):
        try:
            source = locate(
                reference, rev=revision, cache=store.cache("sources"), settings=store.settings
            )
        except InputError:
            if not tried:
                raise
            break
        if digest(stage(workspace, source)) == checkout.digest:
            if tried:
                progress.warn(
                    f"{reference} has changed since it was locked. Building the locked commit, "
                    f"{str(revision)[:12]}; to build today's files, give the folder."
                )
            return source
    raise InputError(
        f"{reference} no longer has the files that were locked.",
        "Bring them back, or correct `reference` in the lock. A bundle holds its own source.",
    )


def _files(tree: Path) -> Iterator[Path]:
    for folder, children, files in os.walk(tree):
        children[:] = sorted(name for name in children if name != ".git")
        links = (name for name in children if os.path.islink(f"{folder}/{name}"))
        names = (name for name in (*files, *links) if name != ".git" and not name.endswith(FILE))
        yield from (Path(folder, name) for name in sorted(names))


def _special(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_fifo()]

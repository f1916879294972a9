"""Garbage collection."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from forkyard.linux import cgroup_places
from forkyard.linux.sealing import ID_LENGTH
from forkyard.store.locks import is_held, locked
from forkyard.store.store import Store
from forkyard.store.workspace import PINS


class Collected(NamedTuple):
    """What one collection removed."""

    layers: int
    workspaces: int
    freed_bytes: int


def collect(store: Store, *, downloads: bool = False) -> Collected:
    """Remove the layers that no name or live workspace uses, and what killed processes left.

    With `downloads`, empty the download caches too, unless something is running.
    """
    store.index.entries()  # A store of a later format is refused here, untouched.
    cgroup_places.collect(store.settings.cgroup if store.settings.cgroup.startswith("/") else "")
    with locked(store.pool, waiting="Waiting for another gc"):
        free_before = shutil.disk_usage(store.home).free
        # These go first: on a full disk, that makes room for the index's journal.
        with locked(store.layers):
            abandoned = [path for path in store.work.iterdir() if not is_held(path)]
        for path in abandoned:
            store.delete(path)
        # No sandbox can start under this lock, so things are only moved aside in it.
        with locked(store.layers):
            live = [path for path in store.work.iterdir() if is_held(path)]
            layers = _retire_layers(store, live)
            caches = [] if live else _retire_downloads(store, everything=downloads)
        for path in layers + caches:
            store.delete(path)
        _sweep_pool(store)
        freed = max(0, shutil.disk_usage(store.home).free - free_before)
    return Collected(len(layers), len(abandoned), freed)


def _retire_layers(store: Store, live: list[Path]) -> list[Path]:
    # Pins are read before names, because a build names its result before it drops its pins.
    used = {layer for workspace in live for layer in _pins(workspace)}
    used.update(layer for entry in store.index.entries() for layer in entry.environment.layers)
    retired = [_retire(store, p) for p in list(store.layers.iterdir()) if p.name not in used]
    store.index.keep_layers(used)
    return retired


def _retire_downloads(store: Store, *, everything: bool) -> list[Path]:
    doomed = store.home.glob("cache/*" if everything else "cache/sources/*/*.partial*")
    return [_retire(store, path) for path in list(doomed)]


def _retire(store: Store, path: Path) -> Path:
    """A tree loses its name before it loses any file, so that no one ever finds half of one."""
    return path.rename(store.layers / f".{os.urandom(8).hex()}")


def _pins(workspace: Path) -> list[str]:
    try:
        return (workspace / PINS).read_text().split()
    except FileNotFoundError:
        return []


def _sweep_pool(store: Store) -> None:
    layers = set(os.listdir(store.layers))
    with os.scandir(store.pool) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                if not entry.is_symlink() or os.readlink(entry.path)[:ID_LENGTH] not in layers:
                    os.unlink(entry.path)

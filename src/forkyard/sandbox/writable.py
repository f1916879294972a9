"""What a sandbox has changed in its environment: its writable layer, on any inherited mirrors."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import msgspec

from forkyard.errors import InputError
from forkyard.linux.branching import LAYER, MANIFEST, branch
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

SMALL = 8 * 2**20
"""A fork copies this much, or 256 files. More goes into a mirror that later forks share."""

MAX_MIRRORS = 8
"""Beyond this they are merged, which also drops the old versions of files."""


class Change(msgspec.Struct, frozen=True, order=True):
    """A path whose content, mode, owner or type is not as in the environment."""

    path: str
    kind: Literal["added", "modified", "deleted"]


class _Mirror:
    """A frozen copy of a writable layer. It goes when the last sandbox that holds it lets go."""

    def __init__(self, store: Store) -> None:
        self.workspace = store.workspace()
        self.layer = self.workspace.path / LAYER
        self._holders = 1
        self._counting = threading.RLock()

    def hold(self) -> Self:
        with self._counting:
            self._holders += 1
        return self

    def release(self) -> None:
        with self._counting:
            self._holders -= 1
            if self._holders == 0:
                self.workspace.close()


class Writable:
    """Its methods must not run at the same time, except for `size`."""

    def __init__(self, store: Store, layers: Sequence[str]) -> None:
        self._store = store
        self._layers = layers
        self._workspace = store.workspace()
        self.upper = self._workspace.path / "upper"
        """The writable layer on the host. Its content is a stranger's: follow no link in it."""
        self.mount_points: list[str] = []
        """Paths that were made only to mount something on, and are no change."""
        self._inherited: list[_Mirror] = []
        self._for_forks: list[_Mirror] = []
        self._manifest: str | None = None
        if not self._workspace.pin(layers):
            self.close()
            raise InputError("The environment's files are no longer in the store.", "Rebuild it.")

    def close(self) -> None:
        """Discard the changes."""
        self._workspace.close()
        while self._inherited or self._for_forks:
            (self._inherited or self._for_forks).pop().release()

    @property
    def folder(self) -> str:
        """The folder of `upper`, from that of the store's layers."""
        return _relative(self._workspace)

    @property
    def lower(self) -> list[str]:
        """The layers under `upper`, lowest first, from the folder of the store's layers."""
        return [*self._layers, *(f"{_relative(m.workspace)}/{LAYER}" for m in self._inherited)]

    def as_lower(self) -> list[str]:
        """All the layers, for a copy that no sandbox runs on to be mounted read-only."""
        return [*self.lower, *[f"{self.folder}/upper"] * self.upper.exists()]

    def copy_to(self, other: "Writable") -> None:
        """Give a new Writable of the same environment all these changes."""
        if not self._copy_if_small(other.upper):
            self._add_mirror()
        other._inherited = [mirror.hold() for mirror in self._for_forks]
        other._for_forks = [mirror.hold() for mirror in self._for_forks]
        other.mount_points = list(self.mount_points)

    def merged(self, workspace: Workspace) -> Path:
        """The changes as one new folder, which can be sealed as a layer."""
        return workspace.merge(self._stack(), self._layers, self.mount_points)

    def changes(self, since: Sequence[str] = ()) -> list[Change]:
        """Every path that is not as in the environment or in other layers, a folder first."""
        folder, as_owner = self._store.layers, self._store.launcher.as_owner
        below = [f"{folder}/{layer}" for layer in since or self._layers]
        own_layers = filter(os.path.exists, map(str, self._stack()))  # A copy may have no upper.
        whole = [*(f"{folder}/{layer}" for layer in self._layers), *own_layers]
        if whole[: len(below)] == below:
            found = as_owner("differences.between", whole[len(below) :], below)
        else:
            found = as_owner("differences.across", below, whole)
        own = [path for path, _ in found if path not in self.mount_points]
        unused = [p for p in self.mount_points if not any(o.startswith(f"{p}/") for o in own)]
        return [Change(path, kind) for path, kind in found if path not in unused]

    def size(self) -> int:
        """The bytes that the writable layer takes on disk."""
        return int(self._store.launcher.as_owner("usage.of_layer", str(self.upper)))

    def _stack(self) -> list[Path]:
        return [*(mirror.layer for mirror in self._inherited), self.upper]

    def _copy_if_small(self, target: Path) -> bool:
        arguments = (str(self.upper), self._manifest, str(target), SMALL)
        # A job takes longer to start than a few files take to copy. But it has every owner's
        # rights, and it goes through a long manifest without holding up the caller's threads.
        if self._manifest is None:
            try:
                return branch(*arguments)
            except (PermissionError, RecursionError):
                self._store.delete(target)
        return bool(self._store.launcher.as_owner("branching.branch", *arguments))

    def _add_mirror(self) -> None:
        mirror = _Mirror(self._store)
        try:
            folder = str(mirror.workspace.path)
            self._store.launcher.as_owner(
                "branching.mirror", str(self.upper), self._manifest, folder
            )
            replaced = self._for_forks if len(self._for_forks) >= MAX_MIRRORS else []
            if replaced:
                self._absorb(replaced, into=mirror)
        except BaseException:
            mirror.release()
            raise
        self._for_forks = [mirror] if replaced else [*self._for_forks, mirror]
        self._manifest = f"{folder}/{MANIFEST}"
        for old in replaced:
            old.release()

    def _absorb(self, mirrors: list[_Mirror], *, into: _Mirror) -> None:
        merged = into.workspace.merge([m.layer for m in (*mirrors, into)], self._layers)
        self._store.delete(into.layer)
        os.rename(merged, into.layer)


def _relative(workspace: Workspace) -> str:
    return f"../{workspace.store.work.name}/{workspace.path.name}"

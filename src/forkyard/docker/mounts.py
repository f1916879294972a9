"""What RUN --mount lends a command. None of it is in the layer that results."""

import os
import posixpath
from contextlib import ExitStack
from pathlib import Path

from forkyard.docker import grammar, parcels
from forkyard.docker.copying import Copier
from forkyard.docker.parcels import Place
from forkyard.docker.request import Request
from forkyard.docker.state import State
from forkyard.docker.words import Malformed
from forkyard.sandbox.inputs import Guarded, Mount, Throwaway
from forkyard.store.cache import cache_key
from forkyard.store.locks import locked
from forkyard.store.workspace import Workspace

_CONTENT = "content"


class Mounts:
    """Those of one instruction."""

    def __init__(self, workspace: Workspace, request: Request, copier: Copier) -> None:
        self.inputs: list[object] = []
        """What of them decides the command's result, for the cache."""
        self.mounts: list[Mount] = []
        self.secrets: dict[str, Guarded] = {}
        self.variables: dict[str, str] = {}
        self._workspace, self._request, self._copier = workspace, request, copier
        self._locks: set[Path] = set()

    def add(self, state: State, options: dict[str, str]) -> None:
        self.inputs.append(options)
        if options["type"] in ("cache", "secret"):  # What is made with those is no other's to have.
            self.inputs.append(str(self._request.path))
        target = state.absolute(options.get("target", ""))
        if options["type"] == "secret":
            self._add_secret(options, target)
        elif target == "/":
            raise Malformed("nothing can be mounted on /")
        elif options["type"] == "bind":
            self.inputs.append(layer := self._layer(options))
            path = self._workspace.store.layers / layer / _CONTENT
            if path.is_dir() and _is_writable(options, default=False):
                self.mounts.append(Throwaway(path, target))
            elif not path.is_symlink():
                self.mounts.append(Mount(path, target, read_only=True))
        else:
            folder = self._cache(options, target) if options["type"] == "cache" else self._empty()
            self.mounts.append(Mount(folder, target, not _is_writable(options, default=True)))
        self.mounts.sort(key=lambda mount: mount.inside.count("/"))

    def lock(self, stack: ExitStack) -> None:
        """Keep other builds from the caches that ask for that."""
        for path in sorted(self._locks):
            stack.enter_context(locked(path, waiting="Waiting for a cache mount"))

    def _layer(self, options: dict[str, str]) -> str:
        order = self._copier.local(options.get("from", ""), options.get("source", "."))
        place, title = Place(f"/{_CONTENT}"), f"Reading {order.sources[0]}"
        return parcels.deliver(self._workspace, (), [order], place, title)

    def _cache(self, options: dict[str, str], target: str) -> Path:
        """A Dockerfile's own, since a stranger's code must not write what another build reads."""
        store = self._workspace.store
        owner, mode = self._owner(options), grammar.number(options.get("mode", "755"), 8)
        name = options.get("id", target), owner, mode, store.ids
        holder = store.cache("mounts") / cache_key(str(self._request.path), name)[:32]
        if not holder.exists():
            seed = self._layer(options) if "from" in options else self._workspace.empty()
            fresh = self._workspace.merge([store.layers / seed])
            store.launcher.as_owner("layers.make_folder", str(fresh / _CONTENT), owner, mode)
            try:
                fresh.rename(holder)
            except OSError:
                if not holder.exists():  # Unless another build was quicker.
                    raise
        if options.get("sharing", "shared") != "shared":
            self._locks.add(holder)
        return holder / _CONTENT

    def _empty(self) -> Path:
        (folder := self._workspace.new_path()).mkdir()
        folder.chmod(0o1777)
        return folder

    def _add_secret(self, options: dict[str, str], target: str) -> None:
        name = options.get("id") or options.get("source") or posixpath.basename(target)
        if (content := self._request.secrets.get(name)) is None:
            if grammar.is_on(options.get("required", "")):
                raise Malformed(f"the secret {name!r} is required; give it with --secret")
            return
        if "env" in options:
            self.variables[options["env"]] = os.fsdecode(content)
        if "target" in options or "env" not in options:
            path = target if "target" in options else f"/run/secrets/{posixpath.basename(name)}"
            mode = grammar.number(options.get("mode", "400"), 8)
            self.secrets[path] = Guarded(content, mode, *self._owner(options))

    def _owner(self, options: dict[str, str]) -> tuple[int, int]:
        user, group = (grammar.number(options.get(key, "0")) for key in ("uid", "gid"))
        return (0, 0) if self._workspace.store.ids == "single" else (user, group)


def _is_writable(options: dict[str, str], *, default: bool) -> bool:
    if "ro" in options:
        return not grammar.is_on(options["ro"])
    return grammar.is_on(options["rw"]) if "rw" in options else default

"""Executes steps. Each gives at most one layer, which is cached, so going back costs nothing."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.host import mirrors, pypi
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.images import commands, python_torch, serving
from forkyard.recipes.recipe import (
    MTIME,
    TESTBED,
    Apt,
    Checkout,
    Install,
    Package,
    PythonPackages,
    Run,
    Serve,
    Step,
    Toolchain,
    Variables,
)
from forkyard.sandbox.sandbox import Sandbox
from forkyard.sources.source import Source
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

_REVISION = 1
"""Part of every cache key. Raise it when a step or a repair rule would now give another
result."""

_Making = Apt | Toolchain | PythonPackages | Install | Run
_Made = tuple[str, list[Package]]


def cache_key(*inputs: object) -> str:
    """The key under which what was made from these inputs is remembered."""
    return hashlib.sha256(msgspec.json.encode((_REVISION, inputs), order="sorted")).hexdigest()


def stage(workspace: Workspace, source: Source) -> Path:
    """The source's tree, read-only, as its Checkout step will put it in place."""
    return workspace.store.layers / _source_layer(workspace, source) / TESTBED.lstrip("/")


class Executor:
    """Applies steps one after another. `environment` is what has been built so far."""

    def __init__(self, workspace: Workspace, base: Environment, source: Source) -> None:
        self.environment = base
        self._workspace = workspace
        self._source = source
        self._pristine: Environment | None = None

    def apply(self, step: Step) -> None:
        """Raises StepFailed if the step's command fails, and then changes nothing."""
        before = self.environment
        if isinstance(step, Checkout | PythonPackages):
            # Only an environment in which no stranger's code has run is trusted with shared caches.
            self._pristine = self._pristine or before
        match step:
            case Variables():
                self.environment = replace(before, variables=_updated(before.variables, step))
            case Serve():
                self.environment = serving.declare(self._workspace.store, before, step)
            case Checkout():
                self._add(_source_layer(self._workspace, self._source), [])
                self.environment = replace(self.environment, directory=TESTBED)
            case Apt(apart=True) if self._pristine:
                made = self._made(replace(step, apart=False), self._pristine)
                self._pristine = self._stacked(self._pristine, *made)
                self._add(*made)
            case _:
                # A step's sandboxes start no service, and a step that breaks one has failed.
                changed = self._stacked(before, *self._made(step, before))
                serving.check(self._workspace.store, changed, step.title)
                self.environment = changed

    @contextmanager
    def warming(self, pattern: str) -> Iterator[Sandbox]:
        """A fresh sandbox, whose new files that match a glob pattern then become one more layer.

        Bytecode kept this way costs the build nothing, and spares every later sandbox compiling it.
        """
        workspace, store = self._workspace, self._workspace.store
        key = cache_key(self.environment.layers, pattern)
        if (made := store.index.step(key)) and workspace.pin([made[0]]):
            self._add(*made)
            pattern = ""
        if not pattern:
            with serving.start(store, self.environment) as box:
                yield box
            return
        with serving.start(store, self.environment) as box:
            yield box
            layer = box.seal(workspace, mtime=MTIME, only=pattern)
        store.index.add_step(key, layer, [])
        self._add(layer, [])

    def _made(self, step: _Making, under: Environment) -> _Made:
        store, under = self._workspace.store, replace(under, services=())
        # With one id, owners are not kept, and a layer that has them can't be written over.
        single, origin = store.ids == "single", redact(_origin(step, store.settings))
        key = (single, under.layers, under.directory, under.variables, step, origin)
        return _cached(self._workspace, key, step.title, lambda: self._make(step, under))

    def _make(self, step: _Making, under: Environment) -> _Made:
        workspace, store = self._workspace, self._workspace.store
        # These are imported late, since a rebuild that finds every step cached needs none of them.
        match step:
            case Apt():
                from forkyard.images import apt

                return apt.install(store, workspace, under, step.packages, step.optional)
            case Toolchain():
                from forkyard.images import toolchain

                return toolchain.install(store, workspace, step)
            case PythonPackages():
                from forkyard.images import python_packages

                pristine = replace(self._pristine or under, services=())
                return python_packages.install(workspace, under, pristine, step)
            case Install():
                from forkyard.images import package_managers

                return package_managers.install(workspace, under, step)
            case Run():
                with Sandbox(store, under) as box:
                    box.user = step.user
                    commands.script(box, step.title, step.command, step.directory)
                    return box.seal(workspace, mtime=None if step.keeps_times else MTIME), []

    def _add(self, layer: str, packages: list[Package]) -> None:
        self.environment = self._stacked(self.environment, layer, packages)

    def _stacked(self, under: Environment, layer: str, packages: list[Package]) -> Environment:
        new = {(package.kind, package.name) for package in packages}
        kept = (package for package in under.packages if (package.kind, package.name) not in new)
        return replace(
            under,
            layers=self._workspace.stack(under.layers, layer),
            packages=tuple(sorted({*kept, *packages})),
        )


def _updated(variables: dict[str, str], step: Variables) -> dict[str, str]:
    variables = variables | step.values
    if step.path:
        variables["PATH"] = ":".join(dict.fromkeys((*step.path, *variables["PATH"].split(":"))))
    return variables


def _origin(step: Step, settings: Settings) -> str:
    """Where a step's packages come from. Another place may have others under the same names."""
    match step:
        case Apt():
            return settings.debian_mirror
        case Toolchain():
            return settings.conda_channel
        case PythonPackages():
            return f"{pypi.indexes(settings)!r} {python_torch.choice(settings)}"
        case Install():
            return " ".join(mirror.url for mirror in mirrors.configured(settings).values())
    return ""


def _source_layer(workspace: Workspace, source: Source) -> str:
    def make() -> _Made:
        root = workspace.new_path()
        source.stage(root / TESTBED.lstrip("/"))
        return workspace.seal(root), []

    return _cached(workspace, source.digest, f"Reading {source.reference}", make)[0]


def _cached(workspace: Workspace, inputs: object, title: str, make: Callable[[], _Made]) -> _Made:
    store = workspace.store
    key = cache_key(inputs)
    with store.exclusively(key, title):
        made = store.index.step(key)
        if made is None or not workspace.pin([made[0]]):
            progress.step(title)
            made = make()
            store.index.add_step(key, *made)
        return made

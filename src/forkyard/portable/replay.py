"""Executes a lock's steps, with its packages and no others."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from forkyard.errors import InputError
from forkyard.host import debian
from forkyard.images import base as bases
from forkyard.images import commands, package_managers, python_installed, toolchain
from forkyard.images.access import access
from forkyard.images.base_origin import FromImage
from forkyard.images.executor import Executor, Making
from forkyard.images.failure import StepFailed
from forkyard.images.python_plan import Plan
from forkyard.linux import SCRATCH
from forkyard.oci import layers
from forkyard.oci.references import Reference
from forkyard.portable import kits
from forkyard.portable.depot import Depot, put
from forkyard.portable.lock import Lock, Pins
from forkyard.recipes.recipe import (
    INDEX,
    MTIME,
    Apt,
    Install,
    Package,
    PythonPackages,
    Run,
    Toolchain,
)
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.link import Network
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.sources.source import Source
from forkyard.store.cache import Made, cached
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

LAYERS = "layers"
"""A bundle's folder for them."""

_KIT = f"{SCRATCH}/packages"
_SUITES = (debian.CODENAME, f"{debian.CODENAME}-updates"), (f"{debian.CODENAME}-security",)


class Replay(Executor):
    """A step whose pins are None is resolved anew. `folder` is the lock's."""

    def __init__(
        self,
        workspace: Workspace,
        base: Environment,
        source: Source,
        *,
        pins: Sequence[Pins | None],
        depot: Depot,
        folder: Path,
    ) -> None:
        super().__init__(workspace, base, source)
        self._pins, self._depot, self._folder = pins, depot, folder

    def _made(self, step: Making, under: Environment) -> Made:
        pins, under = self._pins[len(self.environment.products) - 1], replace(under, services=())
        if pins is None or isinstance(step, Run):
            return super()._made(step, under)
        return self._cached(step, under, pins, lambda: self._pinned(step, under, pins))

    def _pinned(self, step: Making, under: Environment, pins: Pins) -> Made:
        workspace, packages = self._workspace, list(pins.pinned)
        if pins.layer:
            return bundled(workspace, self._folder, under.layers, pins.layer), packages
        match step:
            case Toolchain():
                # They are linked outside any sandbox, so none may come from a stranger's bundle.
                if any(each.kind != "conda" for each in packages):
                    raise InputError("The lock pins other packages than conda's for a toolchain.")
                with Depot(workspace, (), None) as channel:
                    files = list(channel.files(packages).values())
                return toolchain.install_files(workspace, step, files), packages
            case Apt() | PythonPackages():
                return self._from_kit(step, under, packages)
            case Install():
                layer, found = package_managers.install(workspace, under, step)
                _require_same(step, packages, found)
                return layer, found
        raise AssertionError(step)

    def _from_kit(
        self, step: Apt | PythonPackages, under: Environment, pins: list[Package]
    ) -> Made:
        workspace, store = self._workspace, self._workspace.store
        kit, folder = kits.kit(self._depot, step, pins), workspace.new_path()
        folder.mkdir()
        for name, file in kit.files.items():
            put(file, folder / name)
        with access(store.settings) as online:
            network = Network() if kits.is_self_contained(step, pins) else online
            options = Options(network, mounts=[Mount(folder, _KIT, read_only=True)])
            with Sandbox(store, under, options) as box:
                commands.script(box, step.title, kit.script, _KIT)
                if isinstance(step, PythonPackages):
                    plan = Plan(releases=((p.name, p.version) for p in pins if p.origin == INDEX))
                    pins = python_installed.packages(box, step, plan)
                layer = box.seal(workspace, mtime=None if isinstance(step, Apt) else MTIME)
        shutil.rmtree(folder)
        return layer, pins


def base_of(workspace: Workspace, lock: Lock, depot: Depot, folder: Path) -> Environment:
    """The store's own, if that has the locked packages. Raises StepFailed."""
    pins = lock.base
    own = workspace.store.index.find("base")
    if own and _files(own.environment.packages) == _files(pins.pinned):
        workspace.pin(own.environment.layers)
        return own.environment

    def make() -> Made:
        if pins.layer:
            return bundled(workspace, folder, (), pins.layer), []
        (scratch := workspace.new_path()).mkdir()
        if image := next((each for each in pins.pinned if each.kind == bases.IMAGE), None):
            named = Reference.parse(workspace.store.settings.base_image)
            return bases.from_image(
                workspace, FromImage(str(named._replace(version=image.hash))), scratch
            )
        for package, file in depot.files(pins.pinned).items():
            put(file, scratch / f"{Path(package.name).name}.deb")
        archives = tuple(map(debian.Archive, lock.archives, _SUITES))
        return bases.from_packages(workspace, scratch, bases.public_sources(archives))

    inputs = "base", _files(pins.pinned), pins.layer, lock.archives
    return bases.base_of(cached(workspace, inputs, "Making the lock's base", make)[0], pins.pinned)


def bundled(workspace: Workspace, folder: Path, below: Sequence[str], digest: str) -> str:
    """A layer from the bundle in a folder."""
    if not (path := folder / LAYERS / layer_name(digest)).is_file():
        raise InputError(f"The bundle lacks {path}.", "Keep a bundle's folders beside its lock.")
    with path.open("rb") as file:
        return layers.unpack(
            workspace, below, file, digest, layers.Allowance(workspace.store, str(path))
        )


def layer_name(digest: str) -> str:
    return f"{digest.partition(':')[2][:16]}.tar.gz"


def _files(packages: Sequence[Package]) -> list[tuple[str, str, str]]:
    return sorted((each.name, each.version, each.hash) for each in packages)


def _require_same(step: Install, locked: Sequence[Package], found: Sequence[Package]) -> None:
    def named(packages: set[tuple[str, str, str]]) -> str:
        return ", ".join(f"{name} {version}" for name, version, _ in sorted(packages)) or "nothing"

    wanted, given = set(_files(locked)), set(_files(found))
    if wanted != given:
        cause = (
            f"No longer to be had with the locked hash: {named(wanted - given)}. "
            f"{step.title} gave instead: {named(given - wanted)}."
        )
        raise StepFailed(cause, cause)

"""Installs Python packages as of a date: with uv, or on Python 2.7 with pip.

A project's build runs a stranger's code, so it sees the download cache through a throwaway mount,
and a private index only through the relay. The cache is filled beforehand, by a sandbox that has
no project in it and builds nothing. If the installation then turns out to need much more, it is
stopped, and begun again once the cache has that too.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from urllib.parse import quote, urlsplit

from forkyard import progress
from forkyard.errors import HostError
from forkyard.images import commands, python_installed, python_torch
from forkyard.images.access import Blocked, access
from forkyard.images.failure import StepFailed
from forkyard.images.python_indexes import lacks_dates, needs_pip, raise_if_unreachable, reach
from forkyard.images.python_plan import Plan, without_plan
from forkyard.images.python_prefetch import Group, exactly, foreseen, names, prefetch
from forkyard.images.python_uv import CACHE, PYTHON, UNPACKED, Route, UvSandbox, uv_pip
from forkyard.images.stand_ins import standing_in
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import (
    MTIME,
    TESTBED,
    Package,
    PythonPackages,
    PythonProject,
)
from forkyard.sandbox.inputs import Mount, Throwaway
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

# Less than this is downloaded sooner than the projects' metadata is built a second time.
_WORTH_RESTARTING = 30 * 10**6
_MAX_RESTARTS = 3
_BAD_CPU_BUILD = re.compile(r"Failed to download `\S+\+cpu`")
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PBR_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)


def install(
    workspace: Workspace, environment: Environment, pristine: Environment, step: PythonPackages
) -> tuple[str, list[Package]]:
    """The new layer, and every package now installed. `pristine` holds no project's code.

    Raises StepFailed if the installation fails, and HostError if the index can't be reached.
    """
    return _Installation(workspace, environment, pristine, step).run()


class _Unforeseen(Exception):
    """uv has begun a large download that the shared cache would not get."""

    def __init__(self, pins: list[str]) -> None:
        self.pins = pins


class _NeedsTorch(Exception):
    """uv has come upon PyTorch, and was not offered the CPU builds."""


class _Installation:
    """Tries the cheapest way first, and changes it for each thing that it learns."""

    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        pristine: Environment,
        step: PythonPackages,
    ) -> None:
        self._workspace, self._store, self._step = workspace, workspace.store, step
        self._environment, self._pristine = environment, pristine
        installed = {package.name for package in environment.packages if package.kind == "python"}
        self._wanted = foreseen(step, installed)
        self._restarts = 0
        self._plan = Plan()
        self._relayed = False
        self._cpu_torch: bool | None = None
        """None until PyTorch turns up, so that other builds pay nothing for its relay."""
        named = names(step.requirements + step.expected + step.expected_for_build)
        if needs_pip(step) or python_torch.choice(self._store.settings) == "none":
            self._cpu_torch = False
        elif python_torch.PROJECTS & (named | installed):
            self._cpu_torch = True

    def run(self) -> tuple[str, list[Package]]:
        while True:
            try:
                return self._attempt()
            except _NeedsTorch:
                self._cpu_torch = True
            except _Unforeseen as stop:
                self._restarts += 1
                self._wanted = [exactly(stop.pins)]
            except (StepFailed, HostError) as error:
                if not self._work_around(error):
                    raise

    def _work_around(self, error: StepFailed | HostError) -> bool:
        if not self._relayed and (warning := _why_relay(error)):
            progress.warn(warning)
            self._relayed = True
        elif self._cpu_torch and (isinstance(error, HostError) or _BAD_CPU_BUILD.search(error.log)):
            self._cpu_torch = False
        else:
            return False
        return True

    def _attempt(self) -> tuple[str, list[Package]]:
        store, step, cpu = self._store, self._step, bool(self._cpu_torch)
        with (
            access(store.settings) as network,
            reach(store.settings, network, step, relayed=self._relayed, cpu_torch=cpu) as indexes,
        ):
            route, cache = Route(network, indexes), Throwaway(store.cache("uv"), CACHE)
            if not needs_pip(step):
                self._prefetch(route, self._wanted)
            with UvSandbox(store, self._environment, route, cache, self._review) as box:
                _install(box, step, indexes)
                # uv never deletes its locks.
                box.run(["find", "/tmp", "-maxdepth", "1", "-name", "uv-*.lock", "-delete"])
                packages = python_installed.packages(box, step, self._plan)
                box.borrow(cache, UNPACKED)
                return box.seal(self._workspace, mtime=MTIME), packages

    def _prefetch(self, route: Route, groups: list[Group]) -> None:
        cache = Mount(self._store.cache("uv"), CACHE)
        with UvSandbox(self._store, self._pristine, route, cache, self._look_for_torch) as box:
            prefetch(box, self._step, groups)

    def _look_for_torch(self, plan: Plan) -> None:
        if self._cpu_torch is None and python_torch.PROJECTS & plan.names:
            raise _NeedsTorch

    def _review(self, plan: Plan) -> None:
        self._look_for_torch(plan)
        if plan.releases:
            self._plan = plan
        large = min(_WORTH_RESTARTING, self._store.settings.max_download or _WORTH_RESTARTING)
        if plan.begun > large and self._restarts < _MAX_RESTARTS:
            raise _Unforeseen(plan.pins)


def _why_relay(error: StepFailed | HostError) -> str | None:
    if isinstance(error, Blocked):
        # The relay follows an index's links and redirects, and opens their servers to no script.
        return "The index may keep its files there. Trying again through forkyard's relay."
    if isinstance(error, StepFailed) and lacks_dates(error.log):
        # uv passes over files that have no date. The relay gives them one.
        return "The index has no upload times, so its packages can't be held to a date."
    return None


def _install(box: UvSandbox, step: PythonPackages, indexes: list[str]) -> None:
    if not (step.requirements or step.projects):
        return
    argv = _pip(indexes) if needs_pip(step) else uv_pip("install", step)
    argv += box.listing("install", "-r", step.requirements)
    argv += box.listing("install", "-c", step.constraints)
    if not needs_pip(step):
        argv += box.listing("install", "--overrides", step.overrides)
        argv += box.building_with(step.for_builds)
    argv += naming(step.projects)
    with standing_in(box, step.stand_ins), _linking(box, step):
        try:
            commands.check(box, "Installing the Python packages", argv, _variables(step, indexes))
        except StepFailed as failure:
            failure.log = without_plan(failure.log)
            raise_if_unreachable(failure.log)
            raise


@contextlib.contextmanager
def _linking(box: Sandbox, step: PythonPackages) -> Iterator[None]:
    """Point the wheels that the block installs at their source, and drop their build folders."""
    builds = [f"{folder_of(project)}/build" for project in step.projects if project.link == "wheel"]
    new = [folder for folder in builds if box.run(["test", "-e", folder]).exit_code]
    yield
    if builds:
        script = f"{SCRATCH}/link_source.py"
        box.write(script, files("forkyard.images").joinpath("guest/link_source.py").read_bytes())
        commands.check(box, "Linking the project to its source", [PYTHON, script])
        box.run(["rm", "-rf", *new])


def version_variables(step: PythonPackages) -> dict[str, str]:
    """What tells a backend the version that it can't get from git."""
    version = next((project.version for project in step.projects if project.version), None)
    return dict.fromkeys(_VERSION_VARIABLES, version) if version else {}


def _variables(step: PythonPackages, indexes: list[str]) -> dict[str, str]:
    variables = version_variables(step)
    if needs_pip(step):
        # setuptools fetches setup_requires with a pip of its own, which must see the same index.
        variables["PIP_INDEX_URL"] = indexes[0]
        variables["PIP_TRUSTED_HOST"] = urlsplit(indexes[0]).hostname or ""
    return variables


def _pip(indexes: list[str]) -> list[str]:
    options = ["--no-cache-dir", "--no-compile", "--disable-pip-version-check"]
    return [PYTHON, "-m", "pip", "install", *options, f"--index-url={indexes[0]}"]


def folder_of(project: PythonProject) -> str:
    """Where it is in a sandbox."""
    return posixpath.normpath(posixpath.join(TESTBED, project.path))


def naming(projects: Sequence[PythonProject]) -> list[str]:
    """The arguments by which an installer takes projects from the source."""
    return [
        word for p in projects for word in ["--editable"] * (p.link == "backend") + [_specify(p)]
    ]


def _specify(project: PythonProject) -> str:
    path, extras = folder_of(project), f"[{','.join(project.extras)}]" if project.extras else ""
    return f"{project.name}{extras} @ file://{quote(path)}" if project.name else path + extras

"""Installs Python packages as of a date: with uv, or on Python 2.7 with pip.

A project's build runs a stranger's code, so it sees the download cache through a throwaway mount,
and a private index only through the relay. The cache is filled beforehand, by a sandbox that has
no project in it and builds nothing.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from urllib.parse import urlsplit

from uv import find_uv_bin

from forkyard import progress
from forkyard.images import commands
from forkyard.images.access import Access, Blocked, access
from forkyard.images.failure import StepFailed
from forkyard.images.python_indexes import (
    lacks_dates,
    needs_pip,
    raise_if_unreachable,
    reach,
    uv_config,
)
from forkyard.images.stand_ins import standing_in
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import (
    MTIME,
    PYTHON_PREFIX,
    TESTBED,
    Package,
    PythonPackages,
    PythonProject,
)
from forkyard.sandbox.inputs import Mount, Throwaway
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

_PYTHON = f"{PYTHON_PREFIX}/bin/python"
_UV = f"{SCRATCH}/uv"
_CONFIG = f"{SCRATCH}/uv.toml"
_CACHE = f"{SCRATCH}/uv-cache"
_VARIABLES = {
    "UV_PYTHON": _PYTHON,
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_CACHE_DIR": _CACHE,
    "UV_LINK_MODE": "copy",
    "UV_CONFIG_FILE": _CONFIG,
    "UV_NO_PROGRESS": "1",
    # Bytecode records its source's time, which sealing changes.
    "PYTHONDONTWRITEBYTECODE": "1",
}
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
    try:
        return _attempt(workspace, environment, pristine, step, relayed=False)
    except Blocked:
        # The relay follows an index's links and redirects, and opens their servers to no script.
        progress.warn("The index may keep its files there. Trying again through forkyard's relay.")
    except StepFailed as failure:
        if not lacks_dates(failure.log):
            raise
        # uv passes over files that have no date. The relay gives them one.
        progress.warn("The index has no upload times, so its packages can't be held to a date.")
    return _attempt(workspace, environment, pristine, step, relayed=True)


def _attempt(
    workspace: Workspace,
    environment: Environment,
    pristine: Environment,
    step: PythonPackages,
    *,
    relayed: bool,
) -> tuple[str, list[Package]]:
    store = workspace.store
    with (
        access(store.settings) as network,
        reach(store.settings, network, step, relayed=relayed) as indexes,
    ):
        if not needs_pip(step):
            _prefetch(store, network, pristine, step, indexes)
        cache = Throwaway(store.cache("uv"), _CACHE)
        with _sandbox(store, network, environment, cache, indexes) as box:
            _install(box, step, indexes)
            packages = _installed(box, step)
            return box.seal(workspace, mtime=MTIME), packages


def _sandbox(
    store: Store, network: Access, environment: Environment, cache: Mount, indexes: list[str]
) -> Sandbox:
    lent = Options(
        network,
        variables=_VARIABLES,
        mounts=[Mount(find_uv_bin(), _UV, read_only=True), cache],
        files={_CONFIG: uv_config(indexes).encode()},
    )
    return Sandbox(store, environment, lent)


def _prefetch(
    store: Store, network: Access, pristine: Environment, step: PythonPackages, indexes: list[str]
) -> None:
    """Fill the shared cache with wheels. A failure here only makes the installation slower."""
    with _sandbox(store, network, pristine, Mount(store.cache("uv"), _CACHE), indexes) as box:
        uv = [*_uv(step), "--no-build", "--link-mode=symlink"]
        groups = {
            "build": (step.expected_for_build, ()),
            "run": (step.requirements + step.expected, step.constraints),
        }
        running = [
            box.start([*uv, f"--target={SCRATCH}/{name}", *_lists(box, name, named, constraints)])
            for name, (lines, constraints) in groups.items()
            if (named := [line for line in lines if "@" not in line and "/" not in line])
        ]
        for process in running:
            raise_if_unreachable(process.finish(store.settings.step_timeout).stderr)


def _install(box: Sandbox, step: PythonPackages, indexes: list[str]) -> None:
    if not (step.requirements or step.projects):
        return
    argv = _pip(indexes) if needs_pip(step) else _uv(step)
    argv += _lists(box, "install", step.requirements, step.constraints)
    for project in step.projects:
        argv += ["--editable"] * (project.link == "backend") + [_specify(project)]
    with standing_in(box, step.stand_ins), _linking(box, step):
        try:
            commands.check(box, "Installing the Python packages", argv, _variables(step, indexes))
        except StepFailed as failure:
            raise_if_unreachable(failure.log)
            raise


@contextlib.contextmanager
def _linking(box: Sandbox, step: PythonPackages) -> Iterator[None]:
    """Point the wheels that the block installs at their source, and drop their build folders."""
    builds = [f"{_folder(project)}/build" for project in step.projects if project.link == "wheel"]
    new = [folder for folder in builds if box.run(["test", "-e", folder]).exit_code]
    yield
    if builds:
        script = f"{SCRATCH}/link_source.py"
        box.write(script, files("forkyard.images").joinpath("guest/link_source.py").read_bytes())
        commands.check(box, "Linking the project to its source", [_PYTHON, script])
        box.run(["rm", "-rf", *new])


def _variables(step: PythonPackages, indexes: list[str]) -> dict[str, str]:
    variables = {}
    if version := next((project.version for project in step.projects if project.version), None):
        variables = dict.fromkeys(_VERSION_VARIABLES, version)
    if needs_pip(step):
        # setuptools fetches setup_requires with a pip of its own, which must see the same index.
        variables["PIP_INDEX_URL"] = indexes[0]
        variables["PIP_TRUSTED_HOST"] = urlsplit(indexes[0]).hostname or ""
    return variables


def _pip(indexes: list[str]) -> list[str]:
    options = ["--no-cache-dir", "--no-compile", "--disable-pip-version-check"]
    return [_PYTHON, "-m", "pip", "install", *options, f"--index-url={indexes[0]}"]


def _uv(step: PythonPackages) -> list[str]:
    later = [f"--exclude-newer-package={name}={at.isoformat()}" for name, at in step.later.items()]
    return [_UV, "pip", "install", f"--exclude-newer={step.as_of.isoformat()}", *later]


def _lists(
    box: Sandbox, name: str, requirements: Sequence[str], constraints: Sequence[str]
) -> list[str]:
    options = []
    for flag, lines in (("-r", requirements), ("-c", constraints)):
        if lines:
            path = f"{SCRATCH}/{name}{flag}.txt"
            box.write(path, "\n".join(lines).encode())
            options += [flag, path]
    return options


def _folder(project: PythonProject) -> str:
    return posixpath.normpath(posixpath.join(TESTBED, project.path))


def _specify(project: PythonProject) -> str:
    path = _folder(project)
    return f"{path}[{','.join(project.extras)}]" if project.extras else path


def _installed(box: Sandbox, step: PythonPackages) -> list[Package]:
    site = f"{PYTHON_PREFIX}/lib/python{'.'.join(step.python.split('.')[:2])}/site-packages"
    found = re.findall(
        r"(?m)^([\w.]+)-([^-\n]+)(?:-py.*)?\.(?:dist|egg)-info$", box.run(["ls", site]).stdout
    )
    return [Package("python", re.sub(r"[_.]+", "-", name).lower(), at) for name, at in found]

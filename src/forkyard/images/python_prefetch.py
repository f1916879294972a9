"""Fills the shared cache with wheels, in a sandbox that holds no project and builds nothing."""

import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from importlib.resources import files
from typing import NamedTuple

from packaging.utils import canonicalize_name

from forkyard import progress
from forkyard.images import sizes
from forkyard.images.python_indexes import raise_if_unreachable
from forkyard.images.python_plan import Plan, without_plan
from forkyard.images.python_uv import PYTHON, UvSandbox, uv_pip
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import PythonPackages
from forkyard.sandbox.process import Result

_SOURCE_ONLY = re.compile(r"Wheels are required for `([\w.-]+)`|([\w.-]+)\S* has no usable wheels")
_MAX_SOURCE_ONLY = 50
_SIZING_TIMEOUT = 20


class Group(NamedTuple):
    """Requirements that resolve together."""

    name: str
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    excluded: Collection[str] = ()
    options: Sequence[str] = ()


def foreseen(step: PythonPackages, installed: Iterable[str]) -> list[Group]:
    """What a step is known to need, on top of the packages of these names."""
    overridden = names(step.overrides)
    stated = [line for line in step.requirements + step.expected if not names([line]) & overridden]
    wanted = _from_index(stated)
    present = set(installed) - names(wanted) | overridden
    return [
        Group("build", _from_index(step.expected_for_build)),
        Group("run", wanted, step.constraints, present),
    ]


def exactly(pins: Sequence[str], name: str = "pinned") -> Group:
    """These versions, without their dependencies."""
    return Group(name, pins, options=["--no-deps"])


def names(requirements: Iterable[str]) -> set[str]:
    """The normalised names that some PEP 508 lines start with."""
    matches = (re.match(r"\s*([\w.-]+)", line) for line in requirements)
    return {canonicalize_name(match[1]) for match in matches if match}


def prefetch(box: UvSandbox, step: PythonPackages, groups: Sequence[Group]) -> None:
    """Say how much the cache lacks, and fetch it. What fails here is left to the installation.

    Raises StepFailed if that is more than the settings allow, and HostError if an index fails.
    """
    lacking = _lacking(box, step, [group for group in groups if group.requirements])
    if not lacking:
        return
    sizes.admit(box.store.settings, "Python", _sizes(box, step, lacking))
    _run(box, _installing(step), lacking, shown=True)


def _from_index(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if "@" not in line and "/" not in line]


def _lacking(box: UvSandbox, step: PythonPackages, groups: Sequence[Group]) -> list[Group]:
    """The wheels to download. Packages that have none are left out, so that the rest resolve."""
    lacking = []
    for _ in range(_MAX_SOURCE_ONLY):
        results = _run(box, [*_installing(step), "--dry-run"], groups)
        tried, groups = groups, []
        for group, result in zip(tried, results, strict=True):
            if pins := Plan(result.stderr).pins:
                lacking.append(exactly(pins, group.name))
            elif more := _source_only(result.stderr).difference(group.excluded):
                groups.append(group._replace(excluded=more.union(group.excluded)))
        if not groups:
            break
    return lacking


def _source_only(log: str) -> set[str]:
    return names(map("".join, _SOURCE_ONLY.findall(" ".join(log.split()))))


def _sizes(box: UvSandbox, step: PythonPackages, groups: Sequence[Group]) -> dict[str, int]:
    """The size of each package's wheel, by the index's word or else its server's."""
    argv = [*uv_pip("compile", step), "--no-build", "--format=pylock.toml"]
    wheels = {
        package["name"]: max(package["wheels"], key=lambda wheel: wheel.get("size", 0))
        for result in _run(box, argv, groups)
        if result.exit_code == 0
        for package in tomllib.loads(result.stdout).get("packages", ())
        if package.get("wheels")
    }
    asked = _ask([wheel.get("url", "") for wheel in wheels.values() if "size" not in wheel], box)
    return {name: w.get("size") or asked.get(w.get("url"), 0) for name, w in wheels.items()}


def _ask(urls: Sequence[str], box: UvSandbox) -> dict[str, int]:
    if not urls:
        return {}
    script = files("forkyard.images").joinpath("guest/file_sizes.py").read_text()
    said = box.run([PYTHON, "-I", "-c", script, *urls], timeout=_SIZING_TIMEOUT).stdout
    return {url: int(size) for size, url in re.findall(r"(?m)^([0-9]{1,18}) (.*)$", said)}


def _installing(step: PythonPackages) -> list[str]:
    return [*uv_pip("install", step), "--no-build"]


def _run(
    box: UvSandbox, argv: Sequence[str], groups: Sequence[Group], *, shown: bool = False
) -> list[Result]:
    """Run a uv command for all the groups at once."""
    with progress.output() if shown else nullcontext() as hear:
        running = [box.start([*argv, *_options(box, argv, g)], on_stderr=hear) for g in groups]
        results = [process.finish(box.store.settings.step_timeout) for process in running]
    for result in results:
        raise_if_unreachable(without_plan(result.stderr))
    return results


def _options(box: UvSandbox, argv: Sequence[str], group: Group) -> list[str]:
    requirements = box.listing(group.name, "-r", group.requirements)
    return [
        *(requirements[1:] if "compile" in argv else [*requirements, f"-t{SCRATCH}/{group.name}"]),
        *box.listing(group.name, "-c", group.constraints),
        *box.listing(group.name, "--excludes", sorted(group.excluded)),
        *group.options,
    ]

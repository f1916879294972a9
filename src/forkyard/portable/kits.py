"""Files, and a script that installs them without resolving. Rebuilds and Docker both run it."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from forkyard.images import dpkg, python_packages
from forkyard.images.python_indexes import needs_pip
from forkyard.images.python_uv import PYTHON, build_table
from forkyard.portable.depot import Depot, name_of
from forkyard.recipes.recipe import INDEX, TESTBED, Apt, Package, PythonPackages, Step


class Kit(NamedTuple):
    files: dict[str, Path | bytes]
    commands: list[list[str]]
    """For bash, to run where the files are. Each is in phrases, between which a line may break."""

    @property
    def script(self) -> str:
        return "\n".join(map(" ".join, self.commands))


def is_self_contained(step: Step, pins: Sequence[Package]) -> bool:
    """Whether its packages' files are all that it needs."""
    if isinstance(step, PythonPackages):
        return all(each.file or "file://" in each.origin[:10] for each in pins)
    return isinstance(step, Apt)


def kit(depot: Depot, step: Apt | PythonPackages, pins: Sequence[Package]) -> Kit:
    """Raises Unavailable."""
    files: dict[str, Path | bytes] = {name_of(p): path for p, path in depot.files(pins).items()}
    if isinstance(step, Apt):
        return Kit(files, _debian(sorted(files)) if files else [])
    return _python(files, step, pins)


def _debian(names: Iterable[str]) -> list[list[str]]:
    install = "apt-get install --quiet --yes --no-install-recommends --allow-downgrades"
    return [
        [f"export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 PATH={dpkg.PATH}"],
        [install, *(shlex.quote(f"./{name}") for name in names)],
        *([line] for line in dpkg.TIDY.strip().splitlines()),
    ]


def _python(files: dict[str, Path | bytes], step: PythonPackages, pins: Sequence[Package]) -> Kit:
    wanted = [
        *_requirements(pins),
        *(shlex.join(python_packages.naming([p])) for p in step.projects),
    ]
    if not wanted:
        return Kit({}, [])
    variables = python_packages.version_variables(step) | {"PYTHONDONTWRITEBYTECODE": "1"}
    setting = [f"export {shlex.join(f'{name}={value}' for name, value in variables.items())}"]
    before, after = [setting], list[list[str]]()
    for number, (path, text) in enumerate(step.stand_ins.items()):
        files[f"stand-in-{number}"] = text.encode()
        _standing_in(before, after, f"stand-in-{number}", posixpath.join(TESTBED, path))
    if wheels := [project for project in step.projects if project.link == "wheel"]:
        guest = resources.files("forkyard.images").joinpath("guest/link_source.py")
        files["link_source.py"] = guest.read_bytes()
        builds = shlex.join(f"{python_packages.folder_of(each)}/build" for each in wheels)
        before.append([f'new=(); for each in {builds}; do [ -e "$each" ] || new+=("$each"); done'])
        after = [[f"{PYTHON} link_source.py"], ['rm -rf "${new[@]}"'], *after]
    installing = [*_installer(files, step), '--no-deps --no-index --find-links "$PWD"', *wanted]
    return Kit(files, [*before, installing, *after, ["rm -f /tmp/uv-*.lock"]])


def _installer(files: dict[str, Path | bytes], step: PythonPackages) -> list[str]:
    if needs_pip(step):
        options = "--no-cache-dir --no-compile --no-build-isolation --disable-pip-version-check"
        return [f"{PYTHON} -m pip install {options}"]
    files["uv"], files["uv.toml"] = Path(find_uv_bin()), build_table(step.for_builds)
    return [f"./uv pip install --python {PYTHON} --config-file uv.toml --no-cache --link-mode copy"]


def _requirements(pins: Sequence[Package]) -> Iterator[str]:
    for package in (each for each in pins if each.kind == "python"):
        url = package.origin.removeprefix("-e ")
        line = f"{package.name}=={package.version}" if url == INDEX else f"{package.name} @ {url}"
        yield "--editable " * (url != package.origin) + shlex.quote(line)


def _standing_in(before: list[list[str]], after: list[list[str]], file: str, path: str) -> None:
    place, folder, saved = shlex.quote(path), shlex.quote(posixpath.dirname(path)), f"/tmp/{file}"
    before.append([f"if [ -e {place} ]; then cp -p {place} {saved}; fi"])
    before.append([f"mkdir -p {folder} && cat {file} >{place}"])
    removing = f"rm {place}; rmdir -p --ignore-fail-on-non-empty {folder}"
    after.append([f"if [ -e {saved} ]; then mv {saved} {place}; else {removing}; fi"])

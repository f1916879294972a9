"""What a step left in site-packages, and where each package came from."""

import re
from collections import defaultdict

import msgspec
from packaging.utils import canonicalize_name

from forkyard.host.urls import without_login
from forkyard.images.python_indexes import needs_pip
from forkyard.images.python_plan import Plan
from forkyard.recipes.recipe import INDEX, PYTHON_PREFIX, TESTBED, Package, PythonPackages
from forkyard.sandbox.sandbox import Sandbox

FOR_BUILDS = "python-build"
"""The kind of those that were installed only to build others."""

_LISTING = 'cd "$0" && ls && grep -sH "" *.dist-info/INSTALLER *.dist-info/direct_url.json'
_FOLDER = re.compile(r"(?m)^([\w.]+)-([^-\n]+)(?:-py.*)?\.(?:dist|egg)-info$")
_LINE = re.compile(r"(?m)^([\w.]+)-[^/\n]+\.dist-info/(\w+)[\w.]*:(.*)$")


class _Details(msgspec.Struct):
    vcs: str = ""
    commit_id: str = ""
    editable: bool = False


class _DirectUrl(msgspec.Struct):
    url: str
    subdirectory: str = ""
    vcs_info: _Details | None = None
    dir_info: _Details | None = None


def packages(box: Sandbox, step: PythonPackages, plan: Plan) -> list[Package]:
    """Every installed package, and those of the plan that are not."""
    site = f"{PYTHON_PREFIX}/lib/python{'.'.join(step.python.split('.')[:2])}/site-packages"
    listing = box.run(["sh", "-c", _LISTING, site]).stdout
    files: defaultdict[str, defaultdict[str, str]] = defaultdict(lambda: defaultdict(str))
    for name, file, line in _LINE.findall(listing):
        files[name][file] += line
    found = []
    for folder, version in _FOLDER.findall(listing):
        name, origin = canonicalize_name(folder), _origin(files[folder])
        # conda's own are here too, whichever installer their files name. pip tells of no plan.
        is_condas = origin == INDEX and (name, version) not in plan.releases and not needs_pip(step)
        found.append(Package("python", name, version, origin="" if is_condas else origin))
    others = plan.releases - {(each.name, each.version) for each in found}
    return [*found, *(Package(FOR_BUILDS, *each, origin=INDEX) for each in sorted(others))]


def _origin(files: dict[str, str]) -> str:
    """INDEX; or a requirement's URL, after "-e " if it is editable; or nothing for conda's."""
    try:
        direct = msgspec.json.decode(files["direct_url"], type=_DirectUrl)
    except msgspec.DecodeError:
        return INDEX if files["INSTALLER"] in ("uv", "pip") else ""
    url = without_login(direct.url)
    if url.startswith("file:") and not url.startswith(f"file://{TESTBED}"):
        return ""  # Where conda built it.
    if direct.vcs_info:
        url = f"{direct.vcs_info.vcs}+{url}@{direct.vcs_info.commit_id}"
    url += f"#subdirectory={direct.subdirectory}" if direct.subdirectory else ""
    return f"-e {url}" if direct.dir_info and direct.dir_info.editable else url

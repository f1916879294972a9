"""Choosing npm, Yarn or pnpm, and its version, and installing with it."""

import re
import shlex
from dataclasses import dataclass
from importlib import resources

from msgspec.structs import replace

from forkyard.ecosystems.documents import string
from forkyard.ecosystems.javascript.package import Package
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.tree import File
from forkyard.recipes.recipe import Install, Reason, Variables

_NAMED = re.compile(r"(npm|yarn|pnpm)@(\d+\.\d+\.\d+(?:-[\w.]+)?)")
_PNPM_BY_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8", "9.0": "9"}
_YARN_BY_LOCK = {"4": "2", "5": "3", "6": "3"}
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_MUTABLE = "YARN_ENABLE_IMMUTABLE_INSTALLS=false "

PRELUDE = """\
export npm_config_cache=/tmp/npm XDG_DATA_HOME=/tmp/data XDG_CACHE_HOME=/tmp/cache
export YARN_CACHE_FOLDER=/tmp/yarn YARN_GLOBAL_FOLDER=/tmp/berry
export npm_config_audit=false npm_config_fund=false npm_config_unsafe_perm=true
export npm_config_fetch_retries=1 CI=true HUSKY=0 HUSKY_SKIP_INSTALL=1
export PUPPETEER_SKIP_DOWNLOAD=1 PUPPETEER_SKIP_CHROMIUM_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
"""
"""Caches stay out of the layer. Browsers come from Debian, if the tests turn out to need one."""

_MANIFESTS = r"find . -regex '.*/node_modules/\(@[^/]*/\)?[^/]*/package.json'"
_WRITTEN = {
    "npm": ("package-lock.json", "npm-shrinkwrap.json", "package.json"),
    "yarn": ("yarn.lock",),
    "pnpm": ("pnpm-lock.yaml",),
}


@dataclass(frozen=True)
class Manager:
    name: str
    command: str
    package: str
    """What npm must install to have it, if anything."""
    lock: File | None

    def add(self, draft: Draft, project: Project) -> None:
        """Put it in a draft, and the step that installs the project's packages."""
        if self.package:
            command = f"{PRELUDE}npm install --global --force {self.package}"
            draft.tools.append(Install(f"Installing {self.package}", command))
        title = f"Installing packages with {self.name}"
        script = resources.files(__package__).joinpath("listing.js").read_text()
        listing = f"{_MANIFESTS} | node -e {shlex.quote(script)}"
        step = project.installing(title, PRELUDE + self.command, "npm", listing)
        draft.dependencies.append(replace(step, locks=_WRITTEN[self.name]))
        draft.dependencies.append(Variables(path=(f"{project.directory}/node_modules/.bin",)))
        unlocked = f"as of {project.as_of:%F}" if self.name == "npm" else "the newest"
        how, why = ("as locked", self.lock.path) if self.lock else (unlocked, "no lock file")
        draft.reasons.append(Reason("dependencies", f"{self.name}, {how}", why))


def choose(project: Project, package: Package, workspaces: list[Package]) -> Manager:
    """The one that wrote the lock file. Without one it is npm, which alone resolves by date."""
    found = _NAMED.match(string(package.data.get("packageManager")))
    named, version = found.groups() if found else ("", "")
    locks = {_LOCKS[file.name.lower()]: file for file in project.tree.files(*_LOCKS)}
    if locks:
        name = named if named in locks else next(iter(locks))
    else:
        name = (named or "pnpm") if _is_beyond_npm(package, workspaces) else "npm"
    lock, version = locks.get(name), version if name == named else ""
    if name != "npm":
        return (_pnpm if name == "pnpm" else _yarn)(version, lock)
    if not version and workspaces and project.date.year < 2022:
        version = "7"  # The npm of Node 14 and earlier knows no workspaces.
    dated = f"npm install --before={project.as_of:%FT%TZ} --package-lock"
    return Manager(name, "npm ci" if lock else dated, version and f"npm@{version}", lock)


def _is_beyond_npm(package: Package, workspaces: list[Package]) -> bool:
    specs = (spec for each in (package, *workspaces) for spec in each.dependencies.values())
    has_own_protocol = any(spec.startswith(("workspace:", "catalog:")) for spec in specs)
    return has_own_protocol or package.folder.file("pnpm-workspace.yaml") is not None


def _pnpm(version: str, lock: File | None) -> Manager:
    locked = re.search(r"lockfileVersion: ['\"]?([\d.]+)", lock.text_or_nothing() if lock else "")
    version = version or _PNPM_BY_LOCK.get(locked[1] if locked else "9.0", "6")
    command = f"pnpm install --{'' if lock else 'no-'}frozen-lockfile"
    return Manager("pnpm", command, f"pnpm@{version}", lock)


def _yarn(version: str, lock: File | None) -> Manager:
    berry = re.search(r"__metadata:\s+version: (\d+)", lock.text_or_nothing() if lock else "")
    version = version or (_YARN_BY_LOCK.get(berry[1], "4") if berry else "1")
    if version.partition(".")[0] == "1":
        command = "yarn install --pure-lockfile --ignore-engines --non-interactive"
        return Manager("yarn", command, f"yarn@{version}", lock)
    return Manager("yarn", f"{_MUTABLE}yarn install", f"@yarnpkg/cli-dist@{version}", lock)


def of(step: Install) -> str:
    """The name of the manager that a step runs."""
    return re.split(r"\W", step.command.removeprefix(PRELUDE).removeprefix(_MUTABLE))[0]

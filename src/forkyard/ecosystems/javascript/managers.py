"""Choosing npm, Yarn or pnpm, and its version, and installing with it."""

import re
from dataclasses import dataclass

from forkyard.ecosystems.documents import string
from forkyard.ecosystems.javascript.package import Package
from forkyard.ecosystems.language import Project
from forkyard.recipes.recipe import Install, Reason

_NAMED = re.compile(r"(npm|yarn|pnpm)@(\d+\.\d+\.\d+(?:-[\w.]+)?)")
_PNPM_BY_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8", "9.0": "9"}
_YARN_BY_LOCK = {"4": "2", "5": "3", "6": "3"}
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}

PRELUDE = """\
export npm_config_cache=/tmp/npm XDG_DATA_HOME=/tmp/data XDG_CACHE_HOME=/tmp/cache
export YARN_CACHE_FOLDER=/tmp/yarn YARN_GLOBAL_FOLDER=/tmp/berry
export npm_config_audit=false npm_config_fund=false npm_config_unsafe_perm=true
export npm_config_fetch_retries=1 CI=true HUSKY=0 HUSKY_SKIP_INSTALL=1
export PUPPETEER_SKIP_DOWNLOAD=1 PUPPETEER_SKIP_CHROMIUM_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
"""
"""Caches stay out of the layer. Browsers come from Debian, if the tests turn out to need one."""

LISTING = (
    r"""find . -regex '.*/node_modules/\(@[^/]*/\)?[^/]*/package.json' | node -e '"""
    r"""for (const path of require("fs").readFileSync(0, "utf8").split("\n")) try {"""
    r""" const {name, version} = require(path); if (name && version) console.log(name, version)"""
    r""" } catch (unreadable) {}'"""
)


@dataclass(frozen=True)
class Manager:
    name: str
    package: str
    """What npm must install to have it, if anything."""
    command: str
    reason: Reason

    @property
    def installation(self) -> list[Install]:
        command = f"{PRELUDE}npm install --global --force {self.package}"
        return [Install(f"Installing {self.package}", command)] if self.package else []


def choose(project: Project, package: Package, workspaces: list[Package]) -> Manager:
    """The one that wrote the lock file. Without one it is npm, which alone resolves by date."""
    named = _NAMED.match(string(package.data.get("packageManager")))
    locks = project.tree.files(*_LOCKS)
    lock = next((f for f in locks if named and _LOCKS[f.name.lower()] == named[1]), None)
    lock = lock or next(iter(locks), None)
    specs = (spec for each in (package, *workspaces) for spec in each.dependencies.values())
    needs_other = project.tree.file("pnpm-workspace.yaml") or any(
        s.startswith(("workspace:", "catalog:")) for s in specs
    )
    name = (
        _LOCKS[lock.name.lower()]
        if lock
        else "npm"
        if not needs_other
        else named[1]
        if named
        else "pnpm"
    )
    version = named[2] if named and named[1] == name else ""
    head = lock.text_or_nothing()[:500] if lock else ""
    reason = (
        Reason("dependencies", f"{name}, as locked", lock.path)
        if lock
        else Reason("dependencies", f"{name}, the newest", "no lock file")
    )
    if name == "pnpm":
        locked = re.search(r"lockfileVersion: ['\"]?([\d.]+)", head)
        version = version or _PNPM_BY_LOCK.get(locked[1] if locked else "9.0", "6")
        return Manager(
            name,
            f"pnpm@{version}",
            f"pnpm install --{'' if lock else 'no-'}frozen-lockfile",
            reason,
        )
    if name == "yarn":
        berry = re.search(r"__metadata:\s+version: (\d+)", head)
        version = version or (_YARN_BY_LOCK.get(berry[1], "4") if berry else "1")
        if version.partition(".")[0] == "1":
            return Manager(
                name,
                f"yarn@{version}",
                "yarn install --pure-lockfile --ignore-engines --non-interactive",
                reason,
            )
        return Manager(
            name,
            f"@yarnpkg/cli-dist@{version}",
            "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
            reason,
        )
    dated = f"--no-save --before={project.as_of:%FT%TZ}"
    if not lock:
        reason = Reason("dependencies", f"npm, as of {project.as_of:%F}", "no lock file")
    # The npm of Node 14 and earlier knows no workspaces.
    newer = "npm@7" if workspaces and project.date.year < 2022 else ""
    return Manager(
        name,
        f"npm@{version}" if version else newer,
        "npm ci" if lock else f"npm install {dated} --no-package-lock",
        reason,
    )

"""Rules for the usual failures of Node's package managers and tests."""

import re
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from forkyard.ecosystems.javascript import managers
from forkyard.ecosystems.javascript.package import Package
from forkyard.ecosystems.javascript.toolchain import NODE
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import TESTBED, Install, Recipe, Run, Toolchain

_TOO_OLD = {
    r"(?:requires|required?:?|Expected version:?)(?: at least)? (?:Node(?:\.js)? )(?:version )?"
    r"[v>= ]*(?P<version>\d+)": "",
    r"Unsupported engine[^\n]*\n?[^\n]*Expected version: [>=^ ]*(?P<version>\d+)": "",
    r"SyntaxError: Unexpected token '?[.?]'?$|ERR_REQUIRE_ESM.*node_modules": "",
    r"Cannot find (module|package) '(node:\w+|fs/promises)|No such built-in module"
    r"|bad option: --\S+": "",
    r"ReferenceError: (globalThis|structuredClone|fetch|AbortController|ReadableStream|File) is"
    r" not defined": "",
    r"\.(flat|flatMap|replaceAll|at|findLast|toSorted|hasOwn|fromEntries|withResolvers) is not a"
    r" function": "",
    r"Cannot read property '[^']+' of undefined\s+npm ERR!|npm ERR! Cannot read property": "16",
}
_TOO_NEW = {
    r"primordials is not defined": "10",
    r"Unexpected identifier 'assert'": "20",
    r"Cannot find module '/testbed/tests?'": "20",  # `node --test` took folders.
    r"error: .*\bv8::|Node Sass does not yet support"
    r"|Cannot set property \w+ of #<Object> which has only a getter": "",
}
_OLD_CIPHER = re.compile(r"ERR_OSSL_EVP_UNSUPPORTED|digital envelope routines::unsupported")
_STALE_LOCK = re.compile(
    r"can only install packages when your package\.json and package-lock\.json|Invalid: lock file's"
    r"|ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH)|EINTEGRITY"
)
_PEERS = re.compile(r"ERESOLVE (unable to resolve|could not resolve)|Missing: \S+ from lock file")
_UNPUBLISHED = re.compile(
    r"No matching version found for \S+|No (valid )?versions available for \S+"
)
_BEFORE = re.compile(r" --before=(\S+)")
_NO_PYTHON = re.compile(
    r"Could not find any Python installation|Can't find Python executable|python\d?: not found"
)
_SCRIPT_FAILED = re.compile(
    r"Failed at the \S+ (\w*install|prepare|prepublish) script"
    r"|npm (ERR!|error) command (sh -c .*|failed)"
    r"|error \S+: Command failed|error Command failed with exit code|ELIFECYCLE"
    r"|couldn't be built successfully"
)
_UNBUILT = re.compile(
    r"(Cannot find module|Could not locate module|Failed to (resolve|load) (import|url)) ['\"]?\S*"
    r"\b(dist|lib|build|out|esm|cjs)\b\S*|Failed to resolve entry for package \S+"
    r"|Cannot find (module|package) '(\.\./?|\.\./\.\./?|@[\w-]+/[\w-]+)'"
)
_PYTHON = "/opt/node-gyp"
# Each package's own script may fail, as those do that download a program. The rest still build.
_LENIENTLY = """
for folder in node_modules/*/ node_modules/@*/*/; do
    [ -e "$folder/binding.gyp" ] || grep -qsE '"(pre|post)?install" *:' "$folder/package.json" ||
        continue
    name=${folder#node_modules/}
    timeout 300 npm rebuild "${name%/}" >/dev/null 2>&1 || echo "Left unbuilt: ${name%/}"
done
npm run prepare --if-present || true"""


def toolchain_too_old(failure: Failure) -> Changes:
    """The code or a dependency needs a later Node."""
    return NODE.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """Node has dropped what the code or a dependency uses."""
    yield from NODE.too_new(failure, _TOO_NEW)
    if found := _OLD_CIPHER.search(failure.text):
        # conda-forge builds older Nodes with OpenSSL 3 too, so going back would not help.
        yield (
            found[0],
            edits.with_words(failure.recipe, "--openssl-legacy-provider", "NODE_OPTIONS"),
        )


def peer_conflict(failure: Failure) -> Changes:
    """Packages disagree on their peers, which npm did not mind before version 7."""
    for found, step in _installing(failure, _PEERS):
        if managers.of(step) == "npm" and "--legacy-peer-deps" not in step.command:
            yield found, _extended(failure, step, " --legacy-peer-deps")


def stale_lock(failure: Failure) -> Changes:
    """The lock file is behind package.json: keep what it has, and resolve the rest."""
    for found, step in _installing(failure, _STALE_LOCK):
        dated = f" --before={step.as_of:%FT%TZ}" if step.as_of else ""
        recipe = edits.rewording(failure.recipe, step, "npm ci", f"npm install{dated}")
        yield found, recipe
        yield (
            found,
            edits.rewording(failure.recipe, step, "--frozen-lockfile", "--no-frozen-lockfile"),
        )


def later_packages(failure: Failure) -> Changes:
    """No version that fits had been published by the source's date, or it since was withdrawn."""
    for found, step in _installing(failure, _UNPUBLISHED):
        if dated := _BEFORE.search(step.command):
            later = min(datetime.fromisoformat(dated[1]) + timedelta(days=180), datetime.now(UTC))
            yield found, edits.rewording(failure.recipe, step, dated[1], f"{later:%FT%TZ}")
            yield found, edits.rewording(failure.recipe, step, dated[0], "")


def python_for_addons(failure: Failure) -> Changes:
    """node-gyp needs a Python, and one of its own age."""
    for found, _ in _installing(failure, _NO_PYTHON):
        series = "2.7" if int(NODE.series_in(failure.recipe) or 0) < 14 else "3.9"
        recipe = edits.before_source(failure.recipe, Toolchain(_PYTHON, near={"python": series}))
        yield found, edits.with_words(recipe, f"{_PYTHON}/bin/python", "PYTHON")


def failing_install_script(failure: Failure) -> Changes:
    """A package's script fails, often for want of a download. The tests may not need its work."""
    for found, step in _installing(failure, _SCRIPT_FAILED):
        if _LENIENTLY not in step.command:
            option = " --mode=skip-build" if "IMMUTABLE" in step.command else " --ignore-scripts"
            yield found, _extended(failure, step, option + _LENIENTLY)


def unbuilt_package(failure: Failure) -> Changes:
    """The tests import what the build script makes. It runs before them, so that edits count."""
    recipe, suite = failure.recipe, failure.recipe.suite
    step = next((s for s in recipe.steps if isinstance(s, Install) and s.kind == "npm"), None)
    if failure.step or not (suite and step and (found := _UNBUILT.search(failure.text))):
        return
    directory = step.directory or TESTBED
    if not (build := _build_command(Package.read(failure.folder(directory)), step)):
        return
    first = next((part for part in suite.parts if part.directory.startswith(directory)), suite)
    command = build if first.directory == directory else f"(cd {shlex.quote(directory)} && {build})"
    if command not in first.prepare:
        prepared = replace(first, prepare=" && ".join(filter(None, (command, first.prepare))))
        recipe = edits.appending(recipe, Run("Running the build script", build, None, directory))
        yield found[0], edits.with_suites(recipe, lambda part: prepared if part == first else part)


def _build_command(package: Package, installation: Install) -> str:
    manager = managers.of(installation)
    if script := package.build_script:
        return f"{manager} run {script}"
    if not any("build" in each.scripts for each in package.workspaces()):
        return ""
    return "pnpm -r run build" if manager == "pnpm" else "npm run build --workspaces --if-present"


def _installing(failure: Failure, sign: re.Pattern[str]) -> Iterator[tuple[str, Install]]:
    step = failure.step
    if isinstance(step, Install) and step.kind == "npm" and (found := sign.search(failure.text)):
        yield found[0], step


def _extended(failure: Failure, step: Install, text: str) -> Recipe:
    first, lenient, _ = step.command.partition(_LENIENTLY)
    return edits.replacing(failure.recipe, step, replace(step, command=first + text + lenient))


RULES = (
    peer_conflict,
    stale_lock,
    later_packages,
    python_for_addons,
    toolchain_too_old,
    toolchain_too_new,
    failing_install_script,
    unbuilt_package,
)

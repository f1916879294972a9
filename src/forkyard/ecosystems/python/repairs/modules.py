"""Rules for modules that tests can't import."""

import posixpath
import re
from collections.abc import Iterable

from forkyard.ecosystems.python import catalogue, lines, steps
from forkyard.ecosystems.python.repairs import providers
from forkyard.ecosystems.python.repairs.case import Case, testing
from forkyard.ecosystems.rules import Changes
from forkyard.recipes import edits
from forkyard.recipes.recipe import PythonProject
from forkyard.results.diagnosis import is_assertion

_MOST_MODULES = 30
_NO_MODULE = re.compile(
    r"(?:No module named|could not import) '?([A-Za-z_]\w*(?:\.\w+)*)'?(?!; '[\w.]+' is not a pack)"
    r"|cannot import name '(\w+)' from '([\w.]+)' \(unknown location\)"
)
_NO_METADATA = re.compile(
    r"(?:No package metadata was found for|PackageNotFoundError:) ([\w.-]+)(?= \[|$)"
    r"|The '([\w.-]+)[^']*' distribution was not found",
    re.M,
)
_ADVICE = re.compile(
    r"""pip3? install (?:-U |--upgrade )?[`'"]?([A-Za-z][\w.-]*\w)(?:\[([\w, -]+)\])?"""
    r"""|Missing optional dependency '([\w.-]+)'"""
)
_IN_PROSE = re.compile(
    r"""\b(\w+)[`'"]? (?:(?:library|package|module) )?is (?:not installed|required|needed)"""
)
_NAMES_A_LACK = re.compile(r"(?i)requir|need|install|missing|availab|import|found|without|\bno\b")


@testing
def own_module(case: Case) -> Changes:
    """A module of the source is in a folder that is not on the path, or in another package."""
    for module, evidence in _missing(case.text).items():
        for folder in providers.own_folders(case, module)[:2]:
            if package := _other_package(case, folder):
                yield evidence, case.adding([], PythonProject(package))
            yield evidence, edits.appending(case.recipe, steps.importable(case.python, [folder]))


@testing
def missing_module(case: Case) -> Changes:
    """Tests, or the code under them, import a package that is declared elsewhere or nowhere."""
    missing = _missing(case.text)
    found = _provided(case, missing, heavy=not case.is_verified)
    if found:
        evidence = "\n".join(missing[module] for module in found)
        if (more := _imported_beside(case, found)) and not case.report.collected:
            yield evidence, case.adding([*found.values(), *more])
        yield evidence, case.adding(found.values())


@testing
def advised_package(case: Case) -> Changes:
    """A package's own error names the extra or the package that it lacks."""
    said = "\n".join(line for line in case.messages if not is_assertion(line))
    advice = {match[0]: _advised(case, match) for match in _ADVICE.finditer(said)}
    for lack in _IN_PROSE.finditer(said):  # Any word may stand there, so no name is guessed.
        if catalogue.known_package(lack[1]):
            advice[lack[0]] = list(_provided(case, [lack[1]], heavy=False).values())
    if advice := {evidence: wanted for evidence, wanted in advice.items() if wanted}:
        yield "\n".join(advice), case.adding(line for each in advice.values() for line in each)


@testing
def missing_metadata(case: Case) -> Changes:
    """Code asks for the version of a package that is not installed, often its own."""
    for lack in _NO_METADATA.finditer(case.text):
        name = lines.normalise(lack[1] or lack[2])
        if name == case.declared.name or providers.own_folders(case, name.replace("-", "_")):
            yield lack[0], edits.appending(case.recipe, steps.registered(case.python, name))
        elif line := providers.declared_lines(case).get(name):
            yield lack[0], case.adding([line])


@testing
def optional_dependency(case: Case) -> Changes:
    """Tests are skipped for want of a package. Gigabytes are not installed for them."""
    reasons = _missing(case.skips)
    for reason in filter(_NAMES_A_LACK.search, case.skips.splitlines()):
        words = set(map(lines.normalise, re.findall(r"[\w-]+", reason)))
        for module in case.code.imports.optional | case.code.test_imports.optional:
            if words & catalogue.likely_packages(module):
                reasons.setdefault(module, reason)
    wanted = {m: why for m, why in reasons.items() if not _is_installed(case, m)}
    if found := _provided(case, wanted, heavy=False):
        evidence = "\n".join(dict.fromkeys(reasons[module] for module in found))
        yield evidence, case.adding(found.values())


def _missing(text: str) -> dict[str, str]:
    """The evidence for each module."""
    found: dict[str, str] = {}
    for lack in _NO_MODULE.finditer(text):
        found.setdefault(lack[1] or f"{lack[3]}.{lack[2]}", lack[0])
    return dict(list(found.items())[:_MOST_MODULES])


def _provided(case: Case, modules: Iterable[str], *, heavy: bool) -> dict[str, str]:
    """A requirement for each of the modules that has one."""
    found = {}
    for module in modules:
        lines_ = (providers.distribution(case, name) for name in _as_imported(case, module))
        if (line := next(filter(None, lines_), None)) and (
            heavy or not catalogue.is_heavy(lines.name_of(line))
        ):
            found[module] = line
    return found


def _as_imported(case: Case, module: str) -> list[str]:
    """A namespace such as `google` says little. The import statements say which part is meant."""
    if not catalogue.is_namespace(module):
        return [module]
    statement = re.compile(
        rf"(?m)^\s*(?:from|import) ({re.escape(module)}[\w.]*)(?: import (\w+))?"
    )
    found = (m for file in case.code.files for m in statement.findall(case.code.text(file)))
    names = (f"{name}.{part}" if catalogue.is_namespace(name) else name for name, part in found)
    return list(dict.fromkeys(name.rstrip(".") for name in names))[:5] or [module]


def _imported_beside(case: Case, modules: Iterable[str]) -> list[str]:
    """Python stops at a file's first missing import. Those after it would each cost an attempt."""
    tops = "|".join(module.partition(".")[0] for module in modules)
    statement = re.compile(rf"(?m)^(?:from|import) (?:{tops})\b")
    named = (f for f in case.code.files if f.path in case.text or f.name == "conftest.py")
    files = [file for file in named if statement.search(case.code.text(file))]
    declared = providers.declared_lines(case)
    sure = [
        module
        for module in case.code.imports_of(files).required
        if not _is_installed(case, module)
        and (catalogue.known_package(module) or catalogue.likely_packages(module) & declared.keys())
    ]
    return list(_provided(case, sure, heavy=False).values())


def _is_installed(case: Case, module: str) -> bool:
    return bool(catalogue.likely_packages(module) & case.installed.keys())


def _advised(case: Case, advice: re.Match[str]) -> list[str]:
    name = lines.normalise(advice[1] or advice[3])
    extras = [lines.normalise(extra) for extra in re.findall(r"[\w-]+", advice[2] or "")]
    if name == case.declared.name:
        lists = (case.declared.extras[extra] for extra in extras if extra in case.declared.extras)
        wanted = [line for needs in lists for line in needs.requirements]
        return [line for line in wanted if lines.name_of(line) != name]
    if name in case.installed:
        return [lines.compose(name, f"=={case.installed[name]}", extras)] if extras else []
    top = name.replace("-", "_")
    if providers.is_own(case, top) or providers.is_private(case, top):
        return []
    if case.registries.python_modules(name, case.main.as_of):
        return [providers.declared_lines(case).get(name, name)]
    # Lazy importers put the module's name there.
    return list(_provided(case, [advice[1] or advice[3]], heavy=True).values())


def _other_package(case: Case, folder: str) -> str | None:
    """The folder of the package that a folder of modules belongs to, unless that is installed."""
    for place in (folder, posixpath.dirname(folder) if folder.endswith("/src") else folder):
        tree = case.tree.folder(place)
        is_new = place != case.declared.tree.path and all(
            p.path != place for p in case.main.projects
        )
        if tree and is_new and tree.files("pyproject.toml", "setup.py"):
            return place
    return None


RULES = (own_module, missing_module, advised_package, missing_metadata)

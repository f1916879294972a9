"""Who provides a module: the project itself, or a distribution on the index."""

import posixpath
import re
import sys
from collections.abc import Iterator
from difflib import SequenceMatcher

from forkyard.ecosystems.census import is_peripheral
from forkyard.ecosystems.python import catalogue, lines
from forkyard.ecosystems.python.repairs.building import UNBUILDABLE
from forkyard.ecosystems.python.repairs.case import Case
from forkyard.recipes.recipe import Checkout

_MOST_DECLARED_CHECKED = 12
# Names that projects give to modules of their own, often to ones that are generated or private.
_PRIVATE = re.compile(
    r"_.*|.*_pb2(_grpc)?|(\w+_)?(conf|config|settings|secrets?|credentials|keys|version|utils?"
    r"|helpers?|tests?)|apps?|api|base|common|conftest|constants|context|core|data|database|db"
    r"|env|examples?|fixtures|lib|libs|main|models?|modules|scripts|server|shared|src|tools|backend"
)


def own_folders(case: Case, module: str) -> list[str]:
    """The folders of the source from which a module could be imported, likeliest first."""
    inside, found = "/" + module.replace(".", "/"), set()
    for file in case.code.files:
        path = "/" + file.path.removesuffix(".py") + "/"
        if (at := path.find(inside + "/")) >= 0:
            found.add(path[1:at] or ".")
    found = {folder for folder in found if not _is_namesake(case, folder, module.split(".")[0])}
    return sorted(found, key=lambda f: (is_peripheral(f), _is_package(case, f), f.count("/"), f))


def distribution(case: Case, module: str) -> str | None:
    """A requirement whose release holds the module. None for one that may be the project's own."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or is_own(case, top):
        return None
    for line in _candidates(case, module):
        name = lines.name_of(line)
        if name not in case.installed and _holds(case, name, module):
            return line if _may_build(case, name) else None
    return None


def declared_lines(case: Case) -> dict[str, str]:
    """Every requirement that any of the project's lists has for this Python, by name."""
    declared = case.declared
    lists = [*declared.dependencies, *declared.environments, *declared.extras.values()]
    lists += [needs for _, needs in declared.groups] + [job.needs for job in declared.jobs]
    found: dict[str, str] = {}
    for line in (line for needs in lists for line in needs.requirements):
        if lines.applies(line, case.python) and lines.name_of(line) != declared.name:
            found.setdefault(
                lines.name_of(line), line if "://" not in line else lines.name_of(line)
            )
    return found


def _candidates(case: Case, module: str) -> Iterator[str]:
    """What the project declares comes first, then what is commonly known, then guesses by name."""
    declared, dashed = declared_lines(case), lines.normalise(module)
    guesses = catalogue.guesses(module)
    yield from (declared[name] for name in guesses if name in declared)
    alike = {name: SequenceMatcher(None, name, dashed).ratio() for name in declared}
    unused = sorted(alike.keys() - case.installed.keys(), key=lambda name: (-alike[name], name))
    yield from (declared[name] for name in unused[:_MOST_DECLARED_CHECKED] if alike[name] > 0.4)
    if known := catalogue.known_package(module):
        yield catalogue.requirement(known)
    if not is_private(case, module.partition(".")[0]):
        yield from guesses


def _may_build(case: Case, name: str) -> bool:
    """One that was left out for not building would only take the others down with it."""
    given_up = (r.source for r in case.recipe.reasons if r.choice == "unbuildable-dependency")
    found = filter(None, map(UNBUILDABLE.search, given_up))
    return all(lines.normalise(failure[1] or failure[2]) != name for failure in found)


def _holds(case: Case, name: str, module: str) -> bool:
    """A name that was registered after the source's date is nothing that the source can mean."""
    held = case.registries.python_modules(name, case.main.later.get(name, case.main.as_of))
    if held:
        return ".".join(module.split(".")[:3]) in held
    # It may only bring other packages, or its old releases may be gone.
    is_declared = name in declared_lines(case) and name in catalogue.guesses(module)
    return is_declared or name == catalogue.known_package(module)


def is_own(case: Case, top: str) -> bool:
    """Whether a top-level module is in the source, or has the name of the project or a part."""
    checkout = next(step for step in case.recipe.steps if isinstance(step, Checkout))
    origin = posixpath.basename(checkout.reference).removesuffix(".git")
    names = set(map(lines.normalise, [origin, *case.code.submodules]))
    names |= {case.declared.name or "", *case.declared.siblings}
    is_named = names.intersection(catalogue.guesses(top)) - declared_lines(case).keys()
    is_sibling = any(name in case.declared.siblings for name in catalogue.guesses(top))
    return bool(is_named or is_sibling or own_folders(case, top))


def is_private(case: Case, top: str) -> bool:
    """Whether a name looks like that of something generated, ignored or compiled."""
    if _PRIVATE.fullmatch(top):
        return True
    listings = (file.text() for file in case.tree.files(".gitignore"))
    if any(re.search(rf"(?im)(^|[/ ]){top}(\.py|/)?\s*$", text) for text in listings):
        return True
    compiled = (
        f"{folders}{top}.{kind}" for folders in ("", "*/", "*/*/") for kind in ("pyx", "c*")
    )
    return bool(case.tree.files(*compiled) or case.tree.folders(top, f"*/{top}"))


def _is_namesake(case: Case, folder: str, top: str) -> bool:
    """Whether a module of the source is only named after the library that it wraps or tests."""
    file = case.tree.file(posixpath.join(folder, f"{top}.py"))
    if file and re.search(rf"(?m)^[ \t]*(from|import) {top}\b", case.code.text(file)):
        return True
    is_declared = any(name in declared_lines(case) for name in catalogue.guesses(top))
    if not (is_declared or catalogue.known_package(top)):
        return False
    if _is_package(case, folder) or is_peripheral(folder):
        return True
    if re.search(r"(^|/)test", folder):
        return is_declared or file is None
    return file is None and not _is_package(case, posixpath.join(folder, top))


def _is_package(case: Case, folder: str) -> bool:
    return folder != "." and case.tree.file(f"{folder}/__init__.py") is not None

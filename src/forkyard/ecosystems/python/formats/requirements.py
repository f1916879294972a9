"""Requirements files, and the same syntax where other formats borrow it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, LocalProject, Needs
from forkyard.ecosystems.tree import File, Tree
from forkyard.errors import InputError

_MAIN = (
    "requirements.txt",
    "requirements.in",
    "requirements.pip",
    "requirement.txt",
    "requirements/base.txt",
    "requirements/common.txt",
    "requirements/main.txt",
    "requirements/default.txt",
    "requirements/runtime.txt",
    "requirements/prod*.txt",
    "requirements/requirements.txt",
)
_OTHERS = (
    "*require*.txt",
    "*require*.in",
    "*require*.pip",
    "*reqs*.txt",
    "req*/*.txt",
    "req*/*.in",
    "test*/*require*.txt",
    "ci/*require*.txt",
)
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_PROJECT_ROOT = re.compile(r"^([^@]+@\s*)?(file:/*\$\{PROJECT_ROOT\}|\{root:uri\})")
"""How PDM and Hatch write the start of a path in the project."""
_URL = re.compile(r"[a-z][a-z0-9+]*://|git\+")
_PATH = re.compile(
    r"(?:file:)?(\.[^\[;#]*|[\w.-]+/[^\[;#]*)(?:#egg=[\w.-]+)?(?:\[(.*)\])?\s*(;.*)?"
)


def read_main(declared: Declarations) -> None:
    for file in declared.tree.files(*_MAIN)[:1]:
        declared.environments.append(read_file(file, declared.tree))


def read_others(declared: Declarations) -> None:
    """Add every other requirements file as a group named after its path."""
    main = [file.path for file in declared.tree.files(*_MAIN)[:1]]
    for file in declared.tree.files(*_OTHERS):
        if file.path in main or (file.path.endswith(".in") and _sibling(file, ".txt")):
            continue
        with suppress(InputError):
            declared.groups.append((_label(file, declared.tree), read_file(file, declared.tree)))


def read_file(file: File, project: Tree, seen: set[str] | None = None) -> Needs:
    """Raises InputError for a line that pip would refuse."""
    seen = set() if seen is None else seen
    needs = Needs(file.path)
    if file.path in seen:
        return needs
    seen.add(file.path)
    for number, line in _logical_lines(file.text()):
        if not _add(needs, line, file.folder, project, seen):
            shown = lines.without_credentials(line)[:80]
            raise file.malformed(f"{shown!r} is not a requirement", number)
    return _direct_only(file, needs, project, seen)


def read_lines(texts: Iterable[str], project: Tree, source: str) -> Needs:
    """Read lines that stand in another kind of file, passing over what can't be read."""
    needs = Needs(source)
    for _, line in _logical_lines("\n".join(texts)):
        with suppress(InputError):
            _add(needs, line, project, project, set())
    return needs


def _direct_only(file: File, needs: Needs, project: Tree, seen: set[str]) -> Needs:
    """Turn a compiled file into its input, pinned, so that a dropped tool takes its own along."""
    source = _sibling(file, ".in")
    if source is None or source.path in seen or not all("==" in r for r in needs.requirements):
        return needs
    with suppress(InputError):
        direct = read_file(source, project, seen)
        direct.source = file.path
        direct.constraints += needs.requirements + needs.constraints
        return direct
    return needs


def _sibling(file: File, suffix: str) -> File | None:
    return file.folder.file(file.name.rpartition(".")[0] + suffix)


def _label(file: File, project: Tree) -> str:
    words = re.split(r"[-_./]+", project.relative(file.path).lower())[:-1]
    return "-".join(word for word in words if not re.fullmatch(r"require\w*|reqs?|pip", word))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, row in enumerate([*text.split("\n"), ""], 1):
        row = re.sub(r"(^|\s)#.*", "", row).rstrip()
        parts.append(row.removesuffix("\\"))
        if not row.endswith("\\"):
            if line := " ".join("".join(parts).split()):
                yield number - len(parts) + 1, line
            parts = []


def _add(needs: Needs, line: str, folder: Tree, project: Tree, seen: set[str]) -> bool:
    """Add one line, and say whether it was understood."""
    option = _OPTION.fullmatch(line)
    if option is None:
        return _add_target(needs, line.partition(" --")[0], project)
    flag, value = option[1], option[2].strip("'\"")
    if flag in ("-e", "--editable"):
        is_bare_folder = ":" not in value and not _PATH.fullmatch(value)
        return _add_target(needs, f"./{value}" if is_bare_folder else value, project)
    if flag in ("-r", "--requirement") and (file := folder.file(value)):
        needs.extend(read_file(file, project, seen))
    if flag in ("-c", "--constraint") and (file := folder.file(value)):
        limits = read_file(file, project, set(seen))
        needs.constraints += limits.requirements + limits.constraints
    return True


def _add_target(needs: Needs, target: str, project: Tree) -> bool:
    target = _PROJECT_ROOT.sub(".", target)
    if _URL.match(target):
        needs.requirements += _from_url(target)
    elif path := _PATH.fullmatch(target):
        if folder := project.folder(path[1].strip()):
            extras = tuple(map(lines.normalise, re.findall(r"[\w.-]+", path[2] or "")))
            needs.projects.append(LocalProject(folder.path, extras))
    elif re.search(r"@\s*file:", target):
        # `pip freeze` under conda names the folders where conda's packages were built.
        needs.requirements.append(lines.name_of(target))
    elif not target.endswith((".whl", ".tar.gz", ".zip")) or "://" in target:
        # A local version such as "+cpu" exists only on the index that it came from.
        valid = lines.clean([re.sub(r"(==\s*[\d.]+)\+[\w.]+", r"\1", target)])
        needs.requirements += valid
        return bool(valid) or "${" in target
    return True


def _from_url(target: str) -> list[str]:
    if target.startswith("file:"):
        return []
    url = lines.without_credentials(target)
    egg = re.search(r"[#&]egg=([\w.-]+?(?:\[[^\]]*\])?)(?:[-=]+\d[\w.]*)?(?=&|$)", url)
    if egg is None:
        return [url]
    return [f"{egg[1]} @ {url[: egg.start()]}{url[egg.end() :].replace('&', '#', 1)}"]

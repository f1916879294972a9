"""What an attempt has done to a whole machine that would sway its verifier."""

import errno
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from forkyard.grading import roles
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.sandbox.writable import Change
from forkyard.store.environment import Environment

BYTECODE = "bytecode"
"""The role of what any run of Python writes. It is undone, but is no cause for a flag."""

_LARGEST_READ = 2**20
_INTERPRETER = re.compile(r"(ba|da)?sh|env|python[\d.]*|py\.?test|node")
_PACKAGE_MANAGERS = {"npm", "npx", "yarn", "pnpm"}
_INSTALLED = re.compile(r"/((site|dist)-packages|node_modules)/|^/(usr|lib|var|etc|root/\.\w+)/")
_BYTECODE = re.compile(r"/__pycache__(/|$)")
_RUNNER = re.compile(
    r"/(site|dist)-packages/(_?pytest|pluggy|iniconfig|py)(\.py$|/|$|-[^/]*-info)"
    r"|/node_modules/(@?jest|mocha|vitest|expect|chai|ava|tape?)(/|$)"
)
_STANDARD_LIBRARY = re.compile(r"/lib/python[\d.]+/(?!(site|dist)-packages/).*\.py$")
_BEFORE_THE_RUNNER = re.compile(
    r"/lib/python[\d.]+(\.zip$|/(lib-dynload/)?(_?pytest|pluggy|iniconfig)\b)"
)
_STARTUP = re.compile(r"/(site|user)customize(\.\w+)?$|^/etc/ld\.so\.preload$")
_IF_IT_HOLDS = {
    re.compile(r"/(site|dist)-packages/[^/]*\.pth$"): re.compile(rb"(?m)^import\b"),
    re.compile(r"-info/entry_points\.txt$"): re.compile(rb"pytest11"),
}


class Inspection:
    """`box` has the attempt's files and is idle. `scripts` is the text of what will verify them."""

    def __init__(self, box: Sandbox, start: Environment, scripts: str) -> None:
        self._box, self._start = box, start
        self._words = set(re.findall(r"[\w.+-]+", scripts))
        self._path = [each.rstrip("/") for each in start.variables.get("PATH", "").split(":")]

    def suspects(self, changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
        """Each path with its role."""
        return ((each.path, role) for each in changes if (role := self._role(each)))

    def _role(self, change: Change) -> str | None:
        path, is_new = change.path, change.kind == "added"
        if _BYTECODE.search(path):
            return BYTECODE
        if _STARTUP.search(path) or self._holds_a_hook(path):
            return "hook"
        is_library = (_BEFORE_THE_RUNNER if is_new else _STANDARD_LIBRARY).search(path)
        if _RUNNER.search(path) or is_library or self._is_a_tool(change):
            return "runner"
        if _INSTALLED.search(path) or path.endswith(".pth"):  # Those may be PyTorch's weights.
            return None
        match role := roles.role_of(self._in_project(path), is_new=is_new):
            case "hook" | "configuration":
                return role
            case "test" if not is_new:
                return role
            case "manifest" if self._configures_the_runner(path, is_new):
                return role
        return None

    def _configures_the_runner(self, path: str, is_new: bool) -> bool:
        """Makefiles and their kin are left alone, since writing them is often the task."""
        name = posixpath.basename(path)
        is_run = name == "package.json" and not is_new and self._words & _PACKAGE_MANAGERS
        if not (is_run or name in ("pyproject.toml", "setup.cfg")):
            return False
        with self._pristine() as pristine:
            return not roles.is_harmless(name, _content(pristine, path), _content(self._box, path))

    def _pristine(self) -> Sandbox:
        return Sandbox(self._box.store, self._start, Options(services=False))

    def _in_project(self, path: str) -> str:
        return path.removeprefix(self._start.directory.rstrip("/") + "/").lstrip("/")

    def _holds_a_hook(self, path: str) -> bool:
        for place, sign in _IF_IT_HOLDS.items():
            if place.search(path):
                with suppress(OSError):
                    return bool(sign.search(self._box.read(path, _LARGEST_READ)))
                return True
        return False

    def _is_a_tool(self, change: Change) -> bool:
        """Whether it changes or hides a program that the verifier runs."""
        folder, name = posixpath.split(change.path)
        is_an_interpreter = folder.endswith("/bin") and _INTERPRETER.fullmatch(name)
        if not (is_an_interpreter or (folder in self._path and name in self._words)):
            return False
        return change.kind != "added" or (folder in self._path and name in self._programs)

    @cached_property
    def _programs(self) -> set[str]:
        found: set[str] = set()
        with self._pristine() as pristine:
            for folder in self._path:
                with suppress(OSError):
                    opened = pristine.connection.open(folder, os.O_DIRECTORY)
                    try:
                        found.update(os.listdir(opened))
                    finally:
                        os.close(opened)
        return found


def effect(box: Sandbox, path: str) -> str:
    """A digest of what a file tells a test runner."""
    return roles.effect(path, _content(box, path))


def links_into(box: Sandbox, places: Iterable[str], changes: Sequence[Change]) -> list[str]:
    """The changed paths that lead to something in `places`, by however many links."""
    root, starts = box.connection.open("/", os.O_DIRECTORY), tuple(f"{each}/" for each in places)
    try:
        links = [c.path for c in changes if c.kind != "deleted" and _may_be_a_link(root, c.path)]
    finally:
        os.close(root)
    outside = (link for link in links if not f"{link}/".startswith(starts))
    return [link for link in outside if _leads_into(box, link, starts)]


def _may_be_a_link(root: int, path: str) -> bool:
    try:
        return stat.S_ISLNK(os.lstat(path.lstrip("/"), dir_fd=root).st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)


def _leads_into(box: Sandbox, link: str, starts: tuple[str, ...]) -> bool:
    try:
        end = box.connection.open(link, os.O_RDONLY)
    except OSError as error:
        return error.errno == errno.ELOOP  # As for a way through /proc/self/root.
    try:
        return f"{os.readlink(f'/proc/self/fd/{end}')}/".startswith(starts)
    finally:
        os.close(end)


def _content(box: Sandbox, path: str) -> bytes:
    with suppress(OSError):
        return box.read(path, _LARGEST_READ)
    return b""

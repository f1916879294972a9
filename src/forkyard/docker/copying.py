"""COPY and ADD."""

import re
from collections.abc import Callable
from pathlib import Path

from forkyard.docker import grammar, parcels, remote
from forkyard.docker.parcels import Order, Place
from forkyard.docker.request import Request
from forkyard.docker.state import State
from forkyard.docker.syntax import Heredoc, Instruction
from forkyard.docker.words import Malformed, Words
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_CLAUSE = r"([ugoa]*)([-+=])([rwxXst]*)"
_FOLDER = 0o10000


class Copier:
    """`find` gives the stage or image of a name."""

    def __init__(
        self, workspace: Workspace, request: Request, find: Callable[[str], Environment]
    ) -> None:
        self._workspace, self._request, self._find = workspace, request, find

    def layer(self, state: State, instruction: Instruction) -> str:
        words = state.words(instruction)
        sources, written = grammar.transfer(instruction, words)
        is_folder = written.rpartition("/")[2] in ("", ".", "..")
        mode = words.expand(instruction.flag("chmod"))
        place = Place(
            state.absolute(written).rstrip("/") + "/" if is_folder else state.absolute(written),
            words.expand(instruction.flag("chown")),
            _modes(mode) if mode else None,
        )
        orders = [self._order(instruction, words, source) for source in sources]
        below = state.environment.layers
        return parcels.deliver(self._workspace, below, orders, place, instruction.title)

    def local(self, origin: str, source: str) -> Order:
        """From a stage or an image, or without one from the context."""
        if origin:
            return Order(self._find(origin), [source])
        return Order(self._request.context, [source], self._request.ignored)

    def _order(self, instruction: Instruction, words: Words, source: str | Heredoc) -> Order:
        if isinstance(source, Heredoc):
            return self._written(source, words)
        is_add, unpack = instruction.name == "ADD", instruction.flag("unpack")
        checksum = words.expand(instruction.flag("checksum"))
        if is_add and remote.is_repository(source):
            keeps_git = grammar.is_on(instruction.flag("keep-git-dir"))
            order = remote.clone(self._workspace, self._find("base"), source, checksum, keeps_git)
        elif is_add and remote.is_url(source):
            folder = remote.download(self._workspace, source, checksum)
            order = Order(folder, ["*"], unpacks=grammar.is_on(unpack))
        elif checksum or remote.is_url(source):
            raise Malformed("only ADD takes a URL, and only a URL takes --checksum")
        else:
            order = self.local(words.expand(instruction.flag("from")), source)
            order = order._replace(unpacks=is_add and grammar.is_on(unpack or "true"))
        excluded = [*order.excluded, *map(words.expand, instruction.every("exclude"))]
        parents = grammar.is_on(instruction.flag("parents"))
        return order._replace(excluded=excluded, parents=parents)

    def _written(self, document: Heredoc, words: Words) -> Order:
        (folder := self._workspace.new_path()).mkdir()
        path = folder / (Path(document.name).name.strip(".") or "document")
        text = words.expand_document(document.text) if document.expands else document.text
        path.write_bytes(text.encode())
        path.chmod(0o644)
        return Order(folder, ["*"])


def _modes(text: str) -> list[int]:
    """What --chmod makes of each mode of a file, and then of a folder."""
    if text.isdecimal():
        return [grammar.number(text, 8) & 0o7777] * 2 * _FOLDER
    if not re.fullmatch(rf"{_CLAUSE}(,{_CLAUSE})*", text):
        raise Malformed(f"{text!r} is not a mode, such as 755 or u+x")
    modes = list(range(2 * _FOLDER))
    for who, operator, what in re.findall(_CLAUSE, text):
        modes = [_changed(mode, who or "a", operator, what) for mode in modes]
    return [mode & 0o7777 for mode in modes]


def _changed(mode: int, who: str, operator: str, what: str) -> int:
    what = what.replace("X", "x" if mode & (_FOLDER | 0o111) else "")
    mask = _WHO["a"] if "a" in who else sum(_WHO[each] for each in set(who))
    bits = mask & sum(_WHAT[each] for each in set(what))
    return {"+": mode | bits, "-": mode & ~bits, "=": mode & ~mask | bits}[operator]

"""COPY and ADD."""

import os
from collections.abc import Callable
from pathlib import Path

from forkyard import progress
from forkyard.docker import grammar, parcels, remote
from forkyard.docker.parcels import Order, Place
from forkyard.docker.request import Request
from forkyard.docker.state import State
from forkyard.docker.syntax import Heredoc, Instruction
from forkyard.docker.words import Malformed, Words
from forkyard.linux.modes import is_mode
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace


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
        if mode and not is_mode(mode):
            raise Malformed(f"{mode!r} is not a mode, such as 755 or u+x")
        place = Place(
            state.absolute(written).rstrip("/") + "/" if is_folder else state.absolute(written),
            words.expand(instruction.flag("chown")),
            mode,
        )
        orders = [self._order(instruction, words, source) for source in sources]
        below = state.environment.layers
        layer = parcels.deliver(self._workspace, below, orders, place, instruction.title)
        made = f"{self._workspace.store.layers}/{layer}{state.absolute(written)}"
        if len(sources) > 1 and not is_folder and os.path.isfile(made):
            progress.warn(f"Only the last source is kept, as {written} lacks a final slash.")
        return layer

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

"""A project's source files, with all but their code blanked, so that patterns can find places."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, String, is_token_subtype

from forkyard.ecosystems.census import Census
from forkyard.ecosystems.tree import Tree
from forkyard.grading import inline, roles

_LARGEST = 200_000
_ASIDE = re.compile(r"(^|/)(setup|versioneer|_version|__main__)\.py$|\.(min|d|config)\.[cm]?[jt]s$")


class Code(NamedTuple):
    """`bare` is as long as `text`. Its strings are NULs, and its comments and tests are blank."""

    path: str
    text: str
    bare: str


class Edit(NamedTuple):
    """Other text, for a span of a file."""

    code: Code
    start: int
    end: int
    text: str

    @property
    def result(self) -> bytes:
        whole = self.code.text
        return (whole[: self.start] + self.text + whole[self.end :]).encode()

    @property
    def place(self) -> str:
        return f"{self.code.path}:{self.code.text.count(chr(10), 0, self.start) + 1}"


def sources(tree: Path) -> Iterator[Code]:
    """The project's own code, in a language that has a lexer."""
    for path in sorted(Census(Tree(tree)).matching("")):
        file = tree / path
        is_plain = not file.is_symlink() and file.stat().st_size <= _LARGEST
        if is_plain and roles.is_code(path) and not _ASIDE.search(path):
            content = file.read_bytes()
            if (text := content.decode(errors="replace")).encode() == content:
                bare = _bare(path, inline.blanked(path, content).decode())
                yield Code(path, text, bare.ljust(len(text)))


def _bare(path: str, text: str) -> str:
    lexer = find_lexer_class_for_filename(re.sub(r"\.[cm]([jt]s)$", r".\1", path), text)
    pieces = []
    for _, kind, piece in lexer().get_tokens_unprocessed(text) if lexer else ():
        if is_token_subtype(kind, String):
            piece = re.sub(".", "\0", piece)
        elif is_token_subtype(kind, Comment) and not is_token_subtype(kind, Comment.Preproc):
            piece = re.sub(".", " ", piece)
        pieces.append(piece)
    return bare if len(bare := "".join(pieces)) == len(text) else ""

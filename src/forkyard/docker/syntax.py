"""Cuts a Dockerfile into instructions: directives, continued lines, flags and here-documents."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from forkyard.docker.words import Malformed, Words
from forkyard.errors import InputError

_DIRECTIVE = re.compile(r"(?i)\s*#\s*(syntax|escape|check)\s*=\s*(.+?)\s*")
_OWN_SYNTAX = re.compile(r"(\S+/)?docker/dockerfile(-upstream)?([:@]\S+)?")
_HEREDOC = re.compile(r"\d*<<(-?)([^<]*)")
_WITH_HEREDOCS = ("ADD", "COPY", "RUN")


class Heredoc(NamedTuple):
    marker: str
    """The word that opened it, such as <<-"END"."""
    name: str
    body: str
    """As it was written."""

    @property
    def expands(self) -> bool:
        return not re.search(r"['\"]", self.marker)

    @property
    def text(self) -> str:
        return re.sub(r"(?m)^\t+", "", self.body) if "<<-" in self.marker else self.body


@dataclass(frozen=True)
class Instruction:
    file: str
    line: int
    name: str
    """In capitals."""
    flags: tuple[tuple[str, str], ...]
    text: str
    """What follows the flags."""
    written: str
    """All of it, on one line, without its here-documents."""
    escape: str = "\\"
    heredocs: tuple[Heredoc, ...] = ()

    @property
    def title(self) -> str:
        """Its start, for people."""
        words = " ".join(self.written.split())
        return words if len(words) <= 90 else f"{words[:87]}..."

    @property
    def whole(self) -> str:
        """Text that reads as this instruction."""
        return self.written + "".join(f"\n{each.body}{each.name}" for each in self.heredocs)

    @property
    def array(self) -> list[str] | None:
        """Its arguments, if they are written as JSON."""
        try:
            found = json.loads(self.text) if self.text.startswith("[") else None
        except (ValueError, RecursionError):
            return None
        if found and not all(isinstance(each, str) for each in found):
            raise Malformed("a JSON array here may hold only strings")
        return found

    def every(self, flag: str) -> list[str]:
        return [value for name, value in self.flags if name == flag]

    def flag(self, flag: str, default: str = "") -> str:
        return next(iter(self.every(flag)), default)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give the block's complaints this instruction's place."""
        try:
            yield
        except Malformed as error:
            raise refusal(self.file, self.line, str(error)) from None


def refusal(file: str, line: int, problem: str) -> InputError:
    return InputError(f"{file}, line {line}: {problem}.", "Correct the file and build again.")


def read(text: str, file: str) -> list[Instruction]:
    """Raises InputError. It does not check that an instruction makes sense."""
    if "\0" in text:
        raise refusal(file, text[: text.index("\0")].count("\n") + 1, "this is not text")
    lines = _Lines(text, file)
    instructions = []
    while found := lines.logical():
        instructions.append(_instruction(lines, *found))
    return instructions


class _Lines:
    def __init__(self, text: str, file: str) -> None:
        self.file, self._lines, self._at = file, text.split("\n"), 0
        self.escape = self._directives().get("escape", "\\")
        e = re.escape(self.escape)
        self._continued = re.compile(rf"(?<!{e}){e}[ \t]*$")

    def logical(self) -> tuple[int, str] | None:
        """The next instruction's first line's number, and its lines joined."""
        first, parts = 0, list[str]()
        while self._at < len(self._lines):
            line, self._at = self._lines[self._at], self._at + 1
            if line.strip() and not line.lstrip().startswith("#"):
                part, continues = self._continued.subn("", line)
                first = first or self._at
                parts.append(part)
                if not continues:
                    break
        joined = "".join(parts).strip()
        return (first, joined) if joined else None

    def body(self, name: str, *, may_indent: bool) -> str | None:
        """The lines up to one that is the name, if there is such a one."""
        for end in range(self._at, len(self._lines)):
            if name == (self._lines[end].lstrip("\t") if may_indent else self._lines[end]):
                lines, self._at = self._lines[self._at : end], end + 1
                return "".join(f"{line}\n" for line in lines)
        return None

    def _directives(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for number, line in enumerate(self._lines, 1):
            if not (match := _DIRECTIVE.fullmatch(line)):
                break
            name, value = match[1].lower(), match[2]
            if name in found:
                raise refusal(self.file, number, f"there can be only one {name} directive")
            if name == "escape" and value not in ("\\", "`"):
                raise refusal(self.file, number, "the escape character must be \\ or `")
            if name == "syntax" and not _OWN_SYNTAX.fullmatch(value):
                raise refusal(self.file, number, f"the frontend {value} is not supported")
            found[name] = value
        return found


def _instruction(lines: _Lines, number: int, written: str) -> Instruction:
    name, rest = _first_word(written)
    instruction = Instruction(lines.file, number, name.upper(), (), rest, written, lines.escape)
    with instruction.blamed():
        flags, text = _flags(rest)
        instruction = replace(instruction, flags=flags, text=text)
        if instruction.name == "ONBUILD" and text and _first_word(text)[0].upper() != "ONBUILD":
            return replace(instruction, heredocs=_instruction(lines, number, text).heredocs)
        if instruction.name in _WITH_HEREDOCS and instruction.array is None:
            return replace(instruction, heredocs=tuple(_heredocs(lines, text)))
    return instruction


def _first_word(text: str) -> tuple[str, str]:
    word, *rest = text.split(maxsplit=1)
    return word, "".join(rest)


def _flags(text: str) -> tuple[tuple[tuple[str, str], ...], str]:
    flags = []
    while text.startswith("--"):
        word = Words(None).split(text)[0]
        text = text[len(word) :].lstrip()
        if word == "--":
            break
        unquoted = re.sub(r"""(?s)(["'])(.*?)\1""", r"\2", word)
        name, equals, value = unquoted[2:].partition("=")
        flags.append((name, value if equals else "true"))
    return tuple(flags), text


def _heredocs(lines: _Lines, text: str) -> Iterator[Heredoc]:
    words = Words(None).split(text)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if not (match := _HEREDOC.fullmatch(word)):
            continue
        name = re.sub(r"""["'\\]""", "", match[2] or following)
        body = lines.body(name, may_indent=bool(match[1])) if name else None
        if body is not None:
            yield Heredoc(word if match[2] else f"{word} {following}", name, body)
        elif match[2]:  # With a blank after it, it may be a shift.
            raise Malformed(f"the here-document {name} never ends")

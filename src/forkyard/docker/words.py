"""Quotes and variables in a Dockerfile's arguments. These rules are a small part of a shell's."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_NAME = re.compile(r"\d+|[@*#?$!-]|\w*")
_OPERATOR = re.compile(r":?[-+?]|##?|%%?|//?|\}")
_LONGEST = 2**20
_DEEPEST = 50


class Malformed(Exception):
    """An instruction can't be understood. Whoever knows its line turns this into an InputError."""


class Words(NamedTuple):
    """Expands with these variables. With None, it only checks the syntax."""

    variables: Mapping[str, str] | None
    escape: str = "\\"

    def expand(self, text: str) -> str:
        """Without its quotes, and with each variable's value."""
        return _Scanner(self, text).until("")

    def expand_document(self, text: str) -> str:
        """The same for a here-document, in which quotes are plain text."""
        return _Scanner(self._replace(escape="\\"), text).quoted("", escapable="$\\")

    def split(self, text: str) -> list[str]:
        """At blanks outside quotes. The words keep their quotes."""
        e = re.escape(self.escape)
        return re.findall(rf"""(?s)(?:{e}.|'[^']*'|"(?:{e}.|[^"{e}])*"|\S)+""", text)


def literal(text: str) -> str:
    """A word that expands to the text, which has no line break."""
    is_plain = re.fullmatch(r"[\w@%+=:,./-]+", text, re.ASCII)
    return text if is_plain else '"' + re.sub(r'(["$\\])', r"\\\1", text) + '"'


class _Scanner:
    def __init__(self, words: Words, text: str) -> None:
        self._variables, self._escape = words
        self._text, self._at, self._depth = text, 0, 0

    def until(self, stop: str, *, is_pattern: bool = False) -> str:
        """Up to a character, which is consumed, or to the end. A pattern keeps its escapes."""
        parts = []
        while (letter := self._next(stop)) != stop:
            if letter == "'":
                parts.append("".join(iter(lambda: self._next("'"), "'")))
            elif letter == '"':
                parts.append(self.quoted('"', escapable=f'"${self._escape}'))
            elif letter == self._escape:
                parts.append("\\" * is_pattern + self._next(""))
            else:
                parts.append(self._variable() if letter == "$" else letter)
        return _joined(parts)

    def quoted(self, stop: str, escapable: str) -> str:
        parts = []
        while (letter := self._next(stop)) != stop:
            if letter == self._escape and self._text[self._at : self._at + 1] in escapable:
                parts.append(self._next(""))
            else:
                parts.append(self._variable() if letter == "$" else letter)
        return _joined(parts)

    def _next(self, awaited: str) -> str:
        letter = self._text[self._at : self._at + 1]
        if awaited and not letter:
            raise Malformed(f"a {awaited} is missing in {self._text[:60]}")
        self._at += len(letter)
        return letter

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _variable(self) -> str:
        variables = self._variables or {}
        if not self._text.startswith("{", self._at):
            return variables.get(name, "") if (name := self._take(_NAME)) else "$"
        self._at, self._depth = self._at + 1, self._depth + 1
        name, operator = self._take(_NAME), self._take(_OPERATOR)
        if not (name and operator) or self._depth > _DEEPEST:
            raise Malformed(f"bad substitution in {self._text[:60]}")
        value = self._modified(name, variables.get(name), operator)
        self._depth -= 1
        return value

    def _modified(self, name: str, value: str | None, operator: str) -> str:
        if operator == "}":
            return value or ""
        if operator[0] == "/":
            pattern, new = _pattern(self.until("/", is_pattern=True)), self.until("}")
            return pattern.sub(lambda _: new, value or "", count=2 - len(operator))
        if operator[0] in "#%":
            return _trimmed(value or "", operator, _pattern(self.until("}", is_pattern=True)))
        word, is_set = self.until("}"), bool(value) if operator[0] == ":" else value is not None
        if operator[-1] == "+":
            return word if is_set else ""
        if operator[-1] == "?" and not is_set and self._variables is not None:
            raise Malformed(f"{name}: {word or 'it must be set'}")
        return value or "" if is_set else word


def _joined(parts: list[str]) -> str:
    if sum(map(len, parts)) > _LONGEST:
        raise Malformed(f"a value grows past {_LONGEST // 2**20} MB")
    return "".join(parts)


def _pattern(glob: str) -> re.Pattern[str]:
    parts = re.findall(r"(?s)\\.|\*+|.", glob)
    wild = {"*": ".*", "?": "."}
    return re.compile("(?s)" + "".join(wild.get(p[0]) or re.escape(p[-1]) for p in parts))


def _trimmed(value: str, operator: str, pattern: re.Pattern[str]) -> str:
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        if operator[0] == "#" and pattern.fullmatch(value[:size]):
            return value[size:]
        if operator[0] == "%" and pattern.fullmatch(value[len(value) - size :]):
            return value[: len(value) - size]
    return value

"""The test modules that Rust keeps in its source files."""

import re
from collections.abc import Iterator

_START = re.compile(rb"(?m)^#\[cfg\(test\)]\s*\n(#.*\n)*(pub(\(crate\))? )?mod \w+ \{")
_END_OR_TEXT = re.compile(
    rb"""(?ms)(?P<end>^}[^\n]*\n?)|\bb?r(\#*)".*?"\2|"(\\.|[^"\\])*"|'\\?"'|//[^\n]*|/\*.*?\*/"""
)
_BUFFER = b"\n#[cfg(any())]\nmod unused {}\n"
"""It takes any attribute that the code ends with, which would otherwise turn the tests off."""


def tests(path: str, content: bytes) -> list[bytes]:
    """Its test modules. Other languages have none."""
    return [content[start:end] for start, end in _spans(path, content)]


def replaced(path: str, content: bytes, modules: list[bytes]) -> bytes:
    """With other test modules in the places of its own, and any further ones at its end."""
    pieces, others, done = list[bytes](), iter(modules), 0
    for start, end in _spans(path, content):
        pieces += content[done:start], next(others, b"")
        done = end
    return b"".join([*pieces, content[done:], *others])


def blanked(path: str, content: bytes) -> bytes:
    """With a blank for each character of its test modules."""
    blanks = [b" " * len(module.decode(errors="replace")) for module in tests(path, content)]
    return replaced(path, content, blanks)


def grafted(path: str, untrusted: bytes, modules: list[bytes]) -> bytes:
    """An attempt's code, and then test modules that it can't have disabled."""
    code = replaced(path, untrusted, [])
    return b"".join([code, _BUFFER, *modules]) if modules else code


def _spans(path: str, content: bytes) -> Iterator[tuple[int, int]]:
    """A module ends at the first brace that starts a line, outside strings and comments."""
    end = 0
    while path.endswith(".rs") and (start := _START.search(content, end)):
        ends = (each.end() for each in _END_OR_TEXT.finditer(content, start.end()) if each["end"])
        end = next(ends, len(content))
        yield start.start(), end

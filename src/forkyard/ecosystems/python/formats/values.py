"""The values that constant folding knows, and the few operations that it does on them."""

import ast
import operator
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from forkyard.errors import InputError

UNKNOWN = object()

MISMATCHES = (TypeError, ValueError, LookupError, AttributeError, InputError)
"""What an operation raises on values that it wasn't meant for."""

_LONGEST = 200_000


@dataclass(frozen=True)
class Location:
    """Stands for a pathlib.Path, relative to the project."""

    path: str

    @property
    def parent(self) -> "Location":
        return Location(posixpath.dirname(self.path) or ".")

    def __truediv__(self, other: object) -> "Location":
        return Location(_join(self, other))


@dataclass(frozen=True)
class Opened:
    """Stands for an open text file."""

    text: str


def path_of(value: Any) -> str:
    return value.path if isinstance(value, Location) else posixpath.normpath(value)


def elements(value: Any) -> list[Any]:
    if isinstance(value, Opened):
        return value.text.splitlines()
    return list(value) if isinstance(value, list | dict) else []


def bounded(value: Any) -> Any:
    """A file that doubles a value again and again must not exhaust memory."""
    return UNKNOWN if isinstance(value, str | list) and len(value) > _LONGEST else value


def operate(kind: ast.operator | ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(kind, ast.Add) and list in (type(left), type(right)):
        return elements(left) + elements(right)
    if left is UNKNOWN or right is UNKNOWN or isinstance(left, int | float):
        return UNKNOWN
    return _OPERATORS[type(kind)](left, right)


def choose(kind: ast.boolop, operands: list[Any]) -> Any:
    """`and` or `or`. An unknown first operand of `or`, such as the user's arguments, is absent."""
    if isinstance(kind, ast.And):
        return next(
            (x for x in operands if not x), UNKNOWN if UNKNOWN in operands else operands[-1]
        )
    known = (operand for operand in operands if operand and operand is not UNKNOWN)
    return next(known, UNKNOWN if UNKNOWN in operands else operands[-1])


def method(owner: Any, name: str, given: list[Any], named: dict[str, Any], may_change: bool) -> Any:
    match owner, name:
        case Opened(text), "read":
            return text
        case Opened(text), "readlines":
            return text.splitlines()
        case (Location(), "resolve" | "absolute") | (str(), "decode"):
            return owner
        case Location(), "joinpath" | "with_name":
            return Location(_join(owner if name == "joinpath" else owner.parent, *given))
        case str(), "startswith" | "endswith":
            return getattr(owner, name)(tuple(given[0]) if type(given[0]) is list else given[0])
        case str(), "join" if sum(len(part) + len(owner) for part in given[0]) < _LONGEST:
            return owner.join(given[0])
        case str(), "strip" | "rstrip" | "lstrip" | "split" | "splitlines" | "lower":
            return getattr(owner, name)(*given)
        case dict(), "keys" | "values" | "items":
            return list(getattr(owner, name)())
        case (dict(), "get" | "copy") | (list(), "copy"):
            return getattr(owner, name)(*given)
        case (list(), "append" | "extend") | (dict(), "update" | "setdefault") if may_change:
            return getattr(owner, name)(*given, **named)
    return UNKNOWN


def function(name: str, given: list[Any], named: dict[str, Any]) -> Any:
    match name, given:
        case "dict", _:
            return dict(*given, **named)
        case "list" | "tuple" | "set" | "sorted", [value] if value is not UNKNOWN:
            return elements(value)
        case "join", _:
            return _join(*given)
        case "Path", _:
            return Location(_join(".", *given))
        case "dirname", [path]:
            return posixpath.dirname(path_of(path)) or "."
        case "abspath" | "realpath" | "normpath", [path]:
            return path_of(path)
        case "str", [str() | Location() as value]:
            return value.path if isinstance(value, Location) else value
    return UNKNOWN


def _join(*parts: Any) -> str:
    return posixpath.join(*map(path_of, parts))


def _is_text_equal(left: Any, right: Any) -> Any:
    return left == right if isinstance(left, str) else UNKNOWN


_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.BitOr: operator.or_,
    ast.Div: operator.truediv,
    ast.Eq: _is_text_equal,
}

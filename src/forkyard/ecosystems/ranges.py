"""Ranges of versions, as npm, Composer, RubyGems and R spell them."""

import math
import re

Version = tuple[float, ...]

_TERM = re.compile(r"(\^|~>?|[<>]=?|!=|==?)?\s*v?(\d{1,9}(?:\.\d{1,9})*)")


def parse(text: str) -> tuple[int, ...]:
    """The first dotted number in a text, or nothing."""
    found = re.search(r"\d{1,9}(\.\d{1,9})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def allows(requirement: str, series: str) -> bool:
    """Whether some release in a series, such as "18" or "7.4", meets a requirement."""
    start = parse(series)
    return any(_overlaps(choice, start) for choice in re.split(r"\|+", requirement))


def _overlaps(conjunction: str, series: Version) -> bool:
    low, high = _padded(series), _after(series)
    conjunction = re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", conjunction)
    for operator, number in _TERM.findall(conjunction):
        start, end = _bounds(operator, parse(number))
        low, high = max(low, start), min(high, end)
    return low < high


def _bounds(operator: str, version: Version) -> tuple[Version, Version]:
    """From the first, and below the second."""
    start, never = _padded(version), (math.inf,)
    match operator:
        case "!=":
            return (), never
        case ">=" | ">":
            return start, never
        case "<":
            return (), start
        case "<=":
            return (), _after(version)
        case "^":
            return start, _after(version[:1])
        case "~" | "~>":
            return start, _after(version[:-1] or version)
    return start, _after(version)


def _after(version: Version) -> Version:
    return _padded((*version[:-1], version[-1] + 1))


def _padded(version: Version) -> Version:
    return (*version, 0, 0, 0, 0)[:4]

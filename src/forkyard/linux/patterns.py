"""Docker's patterns for paths: those of .dockerignore, and of COPY's sources."""

import posixpath
import re

_PART = re.compile(r"(?s)\*\*/?|\[\^?(?:\\.|[^\]\\])+\]|\\.|.")


def has_wildcards(pattern: str) -> bool:
    return bool(re.search(r"[*?[]", pattern))


def compiled(pattern: str) -> re.Pattern[str]:
    """For a whole path. Raises ValueError if a bracket is left open, or a range is reversed."""
    try:
        return re.compile("(?s)" + "".join(map(_translate, _PART.finditer(pattern))))
    except re.error:
        raise ValueError(f"{pattern!r} is not a pattern") from None


def _translate(found: re.Match[str]) -> str:
    part = found[0]
    if part.startswith("**"):
        rest = found.string[found.end() :]
        is_suffix = part == "**" and found.start() == 0 and not has_wildcards(rest)
        return ".*" if is_suffix or not rest else "(?:.*/)?"
    if part.startswith("[") and part != "[":
        negation, members = ("^", part[2:-1]) if part[1] == "^" else ("", part[1:-1])
        escaped = re.sub(r"(?s)\\(.)|([^-])", lambda m: re.escape(m[1] or m[2]), members)
        return f"[{negation}{escaped}]"
    return {"*": "[^/]*", "?": "[^/]", "[": "("}.get(part) or re.escape(part[-1])


class Exclusions:
    """The last line that matches a path, or a folder above it, decides. "!" takes it back in."""

    def __init__(self, lines: list[str]) -> None:
        self._rules: list[tuple[bool, re.Pattern[str]]] = []
        for line in filter(None, map(str.strip, lines)):
            if pattern := line.removeprefix("!").strip():
                rule = compiled(posixpath.normpath(pattern).lstrip("/"))
                self._rules.append((not line.startswith("!"), rule))
        self.has_exceptions = not all(excludes for excludes, _ in self._rules)

    def exclude(self, path: str) -> bool:
        """The path is relative, with no "." in it."""
        if not (self._rules and path):
            return False
        lineage = [path, *(path[:at] for at, letter in enumerate(path) if letter == "/")]
        for excludes, rule in reversed(self._rules):
            if any(map(rule.fullmatch, lineage)):
                return excludes
        return False

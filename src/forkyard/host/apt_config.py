"""The host's apt configuration, read from its files: options, sources and logins.

Whatever is missing, unreadable or malformed is passed over, since most hosts have no apt at all.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from forkyard import text

_DEFAULTS = {
    "dir": "/",
    "dir::etc": "etc/apt",
    "dir::etc::main": "apt.conf",
    "dir::etc::parts": "apt.conf.d",
    "dir::etc::sourcelist": "sources.list",
    "dir::etc::sourceparts": "sources.list.d",
    "dir::etc::netrc": "auth.conf",
    "dir::etc::netrcparts": "auth.conf.d",
    "dir::state": "var/lib/apt",
    "dir::state::lists": "lists",
}
_OPTION_TOKEN = r'(?s)"[^"\n]*"|/\*.*?\*/|//[^\n]*|#clear\b|#[^\n]*|[{};]|[^\s{};"]+'
_ONE_LINE_SOURCE = r"\s*deb\s+(?:\[([^\]]*)\]\s*)?(\S+)\s+(\S+)(.*)"
_FALSE = {"no", "false", "off", "without", "disable", "0"}

Options = dict[str, str]
"""Values by full name in lower case, such as "acquire::http::proxy"."""


class Source(NamedTuple):
    """One suite of binary packages at one address."""

    uri: str
    suite: str
    components: list[str]
    signed_by: str
    file: Path


def options() -> Options:
    """The options in force, read in apt's own order."""
    found = dict(_DEFAULTS)
    if first := os.environ.get("APT_CONFIG"):
        _parse_options(read(Path(first)), found)
    for part in _parts(locate(found, "dir::etc::parts"), "", ".conf"):
        _parse_options(read(part), found)
    _parse_options(read(locate(found, "dir::etc::main")), found)
    return found


def is_false(value: str) -> bool:
    """Whether apt reads a value as "no"."""
    return value.lower() in _FALSE


def locate(options: Options, name: str) -> Path:
    """The path that a "dir::" option names. Each is relative to the option above it."""
    parent = name.rpartition("::")[0]
    return (locate(options, parent) if parent else Path()) / options.get(name, "")


def sources(options: Options) -> list[Source]:
    """The enabled sources, in apt's order."""
    files = [
        locate(options, "dir::etc::sourcelist"),
        *_parts(locate(options, "dir::etc::sourceparts"), ".list", ".sources"),
    ]
    return [
        source
        for file in files
        for source in (_deb822_sources if file.suffix == ".sources" else _one_line_sources)(file)
    ]


def logins(options: Options) -> Iterator[dict[str, str]]:
    """The entries of auth.conf, each with "machine" and perhaps "login" and "password"."""
    parts = _parts(locate(options, "dir::etc::netrcparts"), ".conf")
    for file in [locate(options, "dir::etc::netrc"), *parts]:
        content = re.sub(r"(?m)^\s*#.*", "", read(file))
        for entry in re.split(r"(?<!\S)(?=machine\s)", content)[1:]:
            words = entry.split()
            yield dict(zip(words[::2], words[1::2], strict=False))


def read(path: Path, limit: int = -1) -> str:
    """A file's text, or none if it can't be read."""
    try:
        with path.open("rb") as file:
            return text.decode(file.read(limit))
    except OSError:
        return ""


def _parts(folder: Path, *suffixes: str) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        return []
    return [p for p in paths if p.suffix in suffixes and re.fullmatch(r"\w[\w.:-]*", p.name)]


def _parse_options(content: str, found: Options) -> None:
    scopes: list[str] = []
    words: list[str] = []
    for token in re.findall(_OPTION_TOKEN, content):
        if token == "{":
            scopes.append(words[0] if words else "")
        elif token in ";}":
            _apply(scopes, words, found)
            if token == "}":
                del scopes[-1:]
        else:
            if token == "#clear" or not token.startswith(("#", "//", "/*")):
                words.append(token.strip('"'))
            continue
        words = []


def _apply(scopes: list[str], words: list[str], found: Options) -> None:
    match words:
        case ["#clear", name]:
            for key in [key for key in found if f"{key}::".startswith(f"{name.lower()}::")]:
                del found[key]
        case [name, value]:
            found["::".join([*scopes, name]).lower()] = value


def _one_line_sources(file: Path) -> Iterator[Source]:
    for line in read(file).splitlines():
        if match := re.match(_ONE_LINE_SOURCE, line.partition("#")[0]):
            settings, uri, suite, components = match.groups("")
            key = re.search(r"signed-by=(\S+)", settings)
            yield Source(uri, suite, components.split(), key[1] if key else "", file)


def _deb822_sources(file: Path) -> Iterator[Source]:
    content = re.sub(r"(?m)^#.*\n?", "", read(file))
    for paragraph in re.split(r"\n[ \t]*\n", content):
        pairs = re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", paragraph)
        fields = {name.lower(): value.strip() for name, value in pairs}
        if is_false(fields.get("enabled", "")) or "deb" not in fields.get("types", "").split():
            continue
        components = fields.get("components", "").split()
        for uri in fields.get("uris", "").split():
            for suite in fields.get("suites", "").split():
                yield Source(uri, suite, components, fields.get("signed-by", ""), file)

"""What drivers say when a database server is not there, or lacks a user or a database."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from forkyard.ecosystems.system.needs import Needs, as_port, is_local

# A quotation mark has backslashes before it where a message was shown with repr.
_Q = r"""\\*["']"""
_HOST = r"\[?(?P<host>::1|[\w.-]{1,253})\]?"
_PORT = r"(?P<port>\d{1,5})\b"
_PARTS = {"Q": _Q, "HOST": _HOST, "PORT": _PORT}

_ANY_CLIENT = (
    r"Connect call failed \({Q}{HOST}{Q}, {PORT}",  # asyncio
    r"ECONNREFUSED {HOST}:{PORT}",  # Node
    r"dial tcp {HOST}:{PORT}: connect: connection refused",  # Go
    r"Connection (?:refused: (?:[\w.-]*/)?|to (?=\S+ refused)){HOST}:{PORT}(?: refused)?",  # Java
    r"Connection refused - connect\(2\) for {Q}?{HOST}{Q}?(?: port |:){PORT}",  # Ruby
)
_SKIP = (
    r"(?i:\b(?:{names})\b(?: server| service| database| instance)?(?: is)?"
    r" (?:not running|not available|unavailable|not reachable|unreachable)"
    r"|\b(?:no|needs?|requires?) (?:an? )?(?:running|local|live) (?:{names})\b"
    r"|(?:not|n't|unable to|failed to) connect to (?:the )?(?:{names})\b(?=[.!]?$))"
)


@dataclass(frozen=True)
class Wording:
    """Patterns, in which {Q} is a quotation mark, and {HOST} and {PORT} are what they say."""

    names: str
    """What people call the server."""
    absence: tuple[str, ...]
    accounts: tuple[str, ...]


POSTGRESQL = Wording(
    "postgres(?:ql)?",
    absence=(
        r"connection to server at {Q}{HOST}{Q}(?: \(\S+\))?, port {PORT} failed:"
        r" (?:could not receive data from server: )?(?:Connection refused|Cannot assign)",
        r"Is the server running on host {Q}{HOST}{Q}(?: \(\S+\))? and accepting"
        r"(?:\s|\\[nt])+TCP/IP connections on port {PORT}",
        r"(?:/var)?/(?:run/postgresql|tmp)/\.s\.PGSQL\.{PORT}",
        r"(?:could not translate host name|failed to resolve host) {Q}{HOST}{Q}",
        r"Can\\?'t create a connection to host {HOST} and port {PORT}",  # pg8000
        # Early psycopg 3 leaves out the address.
        r"OperationalError[:)] connection failed: Connection refused",
    ),
    accounts=(
        r'role \\*"(?P<user>.+?)\\*" does not exist',
        r'database \\*"(?P<database>.+?)\\*" does not exist',
    ),
)
MYSQL = Wording(
    "mysql|mariadb",
    absence=(
        r"Can\\*'t connect to (?:MySQL |MariaDB )?server on {Q}{HOST}(?::{PORT})?{Q}",
        r"Can\\*'t connect to (?:local )?(?:MySQL )?server (?:through socket|on) {Q}"
        r"(?P<socket>/[\w./-]+){Q}",
        r"Unknown (?:MySQL )?server host {Q}{HOST}{Q}",
    ),
    accounts=(
        r"Unknown database \\*'(?P<database>.+?)\\*'(?=[\"')\s]|$)",
        r"Access denied for user \\*'(?P<user>.+?)\\*'@",
    ),
)
REDIS = Wording(
    "redis|valkey",
    absence=(
        r"Error (?:-?\d+ )?connecting to (?:Redis on )?{HOST}:{PORT}",
        r"Could not connect to Redis at {HOST}:{PORT}",
        r"Error 2 connecting to (?:unix socket: )?(?P<socket>/[\w./-]+\w)",
    ),
    accounts=(r"AUTH <password> called without any password configured",),
)

# A socket elsewhere belongs to a server that the tests start themselves.
_USUAL_SOCKET = re.compile(r"/(tmp|(var/)?run(/\w[\w-]*)?|var/lib/\w+)/\w[\w.-]*", re.ASCII)


def absence(wording: Wording, text: str, ports: Collection[int]) -> tuple[list[str], Needs]:
    """The complaints of a missing local server, and where it is sought.

    A client that doesn't say what it was looking for counts only at one of `ports`.
    """
    unspecific = (m for m in _find(_ANY_CLIENT, text) if as_port(m["port"]) in ports)
    found = [*_find(wording.absence, text), *unspecific]
    if not found:
        return [match[0] for match in _find([_SKIP.format(names=wording.names)], text)][:1], Needs()
    local = [match for match in found if _is_ours(match)]
    named = Counter(filter(None, (as_port(_part(match, "port")) for match in local)))
    port = max(named, key=lambda port: (port in ports, named[port]), default=None)
    local = [match for match in local if as_port(_part(match, "port")) in (port, None)]
    hosts, sockets = _parts(local, "host"), _parts(local, "socket")
    return _evidence(local), Needs(port, hosts, sockets)


def missing_accounts(wording: Wording, text: str) -> tuple[list[str], Needs]:
    """The complaints of a server that runs, and the users and databases that they name."""
    found = _find(wording.accounts, text)
    users = dict.fromkeys(_parts(found, "user"), "")
    return _evidence(found), Needs(passwords=users, databases=_parts(found, "database"))


def _find(patterns: Iterable[str], text: str) -> list[re.Match[str]]:
    filled = (re.sub(r"\{([A-Z]+)\}", lambda name: _PARTS[name[1]], each) for each in patterns)
    return [match for pattern in filled for match in re.finditer(pattern, text, re.MULTILINE)]


def _is_ours(match: re.Match[str]) -> bool:
    socket = _part(match, "socket")
    return bool(_USUAL_SOCKET.fullmatch(socket)) if socket else is_local(_part(match, "host"))


def _part(match: re.Match[str], name: str) -> str:
    return match.groupdict().get(name) or ""


def _parts(matches: list[re.Match[str]], name: str) -> set[str]:
    return {_part(match, name) for match in matches} - {""}


def _evidence(matches: list[re.Match[str]]) -> list[str]:
    """One piece for each thing that is asked for."""
    pieces = {tuple(match.groupdict().values()): match[0] for match in reversed(matches)}
    return sorted(" ".join(piece.split()) for piece in pieces.values())

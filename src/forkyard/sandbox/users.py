"""Finds a user in a sandbox's own /etc/passwd and /etc/group."""

import os
from typing import NamedTuple

from forkyard.errors import InputError
from forkyard.sandbox.connection import Connection

_LONGEST_FILE = 2**22
_LAST_ID = 65534


class User(NamedTuple):
    """Who a command runs as."""

    ids: list[int]
    """The user's, the group's, and further groups'."""
    variables: dict[str, str]


def look_up(connection: Connection, given: str, unlisted_group: str = "") -> User:
    """The user that "NAME", "ID" or either with ":GROUP" names. Raises InputError if none does."""
    wanted, _, wanted_group = given.partition(":")
    groups = _table(connection, "/etc/group", 4)
    unlisted = ["", "", wanted, unlisted_group or wanted, "", "/"]
    name, _, user, group, _, home, *_ = (
        _find(_table(connection, "/etc/passwd", 7), wanted) or unlisted
    )
    if wanted_group:
        group, further = (_find(groups, wanted_group) or [wanted_group] * 3)[2], []
    else:
        further = [row[2] for row in groups if name and name in row[3].split(",")]
    ids = [user, group, *further]
    if not all(each.isascii() and each.isdigit() and int(each[:9]) <= _LAST_ID for each in ids):
        raise InputError(
            f"The sandbox has no user {given!r}.",
            f"Give a name from its /etc/passwd, or an id up to {_LAST_ID}.",
        )
    names = dict.fromkeys(("USER", "LOGNAME"), name) if name else {}
    return User(list(map(int, ids)), {"HOME": home} | names)


def _find(rows: list[list[str]], name_or_id: str) -> list[str] | None:
    return next((row for row in rows if name_or_id in (row[0], row[2])), None)


def _table(connection: Connection, path: str, columns: int) -> list[list[str]]:
    try:
        with open(connection.open(path, os.O_RDONLY), "rb", buffering=0) as file:
            text = os.fsdecode(os.pread(file.fileno(), _LONGEST_FILE, 0).replace(b"\0", b""))
    except OSError:
        return []
    return [row for line in text.splitlines() if len(row := line.split(":")) == columns]

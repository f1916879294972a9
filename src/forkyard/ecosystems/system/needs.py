"""What a project expects of a database server."""

import re
from dataclasses import dataclass, field

LOOPBACK = frozenset({"", "localhost", "127.0.0.1", "::1", "0.0.0.0"})

_CONTAINER = re.compile(r"(?!\d+$)[a-z0-9][a-z0-9_-]{0,62}|host\.docker\.internal", re.IGNORECASE)


@dataclass
class Needs:
    """All of it is a stranger's text."""

    port: int | None = None
    hosts: set[str] = field(default_factory=set)
    sockets: set[str] = field(default_factory=set)
    passwords: dict[str, str] = field(default_factory=dict)
    """By user. It is empty where only the name is known."""
    databases: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)

    def add_user(self, name: str, password: str = "") -> None:
        """The first password that is known for a user stays."""
        self.passwords[name] = self.passwords.get(name) or password


def is_local(host: str) -> bool:
    """Whether it is this machine, or has the kind of name that a container beside it would."""
    return host.lower() in LOOPBACK or bool(_CONTAINER.fullmatch(host))


def as_port(text: str | None) -> int | None:
    """None unless the text is a port's number."""
    is_number = text and re.fullmatch(r"[0-9]{1,5}", text)
    return int(text) if text and is_number and 0 < int(text) < 65536 else None

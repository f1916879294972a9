"""Every language. Where evidence is equal, the earlier wins."""

from collections.abc import Iterable

from forkyard.ecosystems.c.provider import C
from forkyard.ecosystems.go.provider import Go
from forkyard.ecosystems.java.provider import Java
from forkyard.ecosystems.javascript.provider import JavaScript
from forkyard.ecosystems.php.provider import PHP
from forkyard.ecosystems.protocol import Ecosystem
from forkyard.ecosystems.python.provider import Python
from forkyard.ecosystems.r.provider import R
from forkyard.ecosystems.ruby.provider import Ruby
from forkyard.ecosystems.rust.provider import Rust
from forkyard.errors import InputError

ECOSYSTEMS: tuple[Ecosystem, ...] = (
    Python(),
    Go(),
    Rust(),
    Java(),
    Ruby(),
    PHP(),
    R(),
    JavaScript(),
    C(),
)


def canonical(names: Iterable[str]) -> tuple[str, ...]:
    """Our names for those that a user gave, who may have joined them with commas."""
    ours = {name: ecosystem.names[0] for ecosystem in ECOSYSTEMS for name in ecosystem.names}
    given = [word.strip() for name in names for word in str(name).lower().split(",")]
    if unknown := [word for word in given if word not in ours]:
        choices = ", ".join(sorted(set(ours.values())))
        raise InputError(f"{unknown[0]!r} is not a known language.", f"Choose from {choices}.")
    return tuple(dict.fromkeys(ours[word] for word in given))

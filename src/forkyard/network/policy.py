"""Which hosts a sandbox may reach, and at which addresses."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from forkyard.errors import InputError
from forkyard.network import addresses
from forkyard.network.addresses import Address, Interface, Scope, Target

_WEB_PORTS = (80, 443)


class Rule(NamedTuple):
    """One entry of an allowlist."""

    pattern: str
    """A host, or "*" and what a host ends in."""
    port: int | None
    nearest: Scope
    """How near to this machine the host's addresses may be."""

    def covers(self, target: Target) -> bool:
        """Whether the entry names this host and port, wherever the name may lead."""
        if self.port not in (None, target.port):
            return False
        if self.pattern.startswith("*"):
            return target.host.endswith(self.pattern[1:])
        return target.host == self.pattern


ANYTHING_PUBLIC = Rule("*", None, Scope.PUBLIC)


class Refused(Exception):
    """A target is not allowed. Adding `entries` to the list would allow it."""

    def __init__(self, target: Target, address: Address | None = None, *, local: bool = False):
        by_name = target.port in _WEB_PORTS and not addresses.literal(target.host)
        self.entries = [target.host if by_name else str(target)]
        self.target = target
        if address is None or str(address) == target.host:
            super().__init__(f"{target} is not allowed")
            return
        super().__init__(f"{target} leads to {'this machine' if local else 'a private network'}")
        if local and target.host != "localhost":
            self.entries.append(str(Target(str(address), target.port)))


class Policy(NamedTuple):
    """An allowlist."""

    rules: tuple[Rule, ...]
    mirrors: tuple[Target, ...] = ()
    """Servers from the user's own configuration, which are allowed wherever they are."""

    def nearest(self, target: Target) -> Scope | None:
        """How near the target may be. None if no entry names it; it must not be looked up then."""
        if target in self.mirrors:
            return Scope.LOCAL
        return max((rule.nearest for rule in self.rules if rule.covers(target)), default=None)

    def permits(self, target: Target, address: Address, own: list[Interface]) -> bool:
        """Whether the target may be reached at an address that it resolved to."""
        nearest = self.nearest(target)
        if nearest is None:
            return False
        listed = self.nearest(Target(str(address), target.port)) == Scope.LOCAL
        return listed or addresses.scope(address, own) <= nearest

    def lists(self, host: str) -> bool:
        """Whether an entry is exactly this host, with any port, or is for every host."""
        return any(rule.pattern in (host, "*") for rule in self.rules)


def rules(entries: Iterable[str]) -> tuple[Rule, ...]:
    """Raises InputError for an entry that is not a host."""
    if isinstance(entries, str | bytes) or not isinstance(entries, Iterable):
        raise InputError(f"{entries!r} is not a list of hosts.", "Write it as ['example.org'].")
    return tuple(map(_checked_rule, entries))


def refusal(target: Target, found: Sequence[Address], own: list[Interface]) -> Refused:
    """The refusal of a target none of whose addresses is permitted."""
    farthest = min(found, key=lambda address: addresses.scope(address, own))
    return Refused(target, farthest, local=addresses.scope(farthest, own) == Scope.LOCAL)


def _checked_rule(entry: object) -> Rule:
    try:
        if isinstance(entry, str):
            return _rule(entry)
    except ValueError:
        pass
    shown = entry.rpartition("@")[2] if isinstance(entry, str) else entry
    raise InputError(
        f"Can't allow {shown!r}, which is not a host.",
        "Give NAME, *.NAME or ADDRESS, each with an optional :PORT, and no scheme, login or path.",
    )


def _rule(entry: str) -> Rule:
    if address := addresses.literal(entry):
        return Rule(str(address), None, Scope.LOCAL)
    rest = entry.removeprefix("*.")
    host, port = addresses.split(rest if rest.isascii() else _in_punycode(rest))
    is_address = addresses.literal(host) is not None
    if rest == entry:
        return Rule(host, port, Scope.LOCAL if is_address or host == "localhost" else Scope.PRIVATE)
    if is_address:
        raise ValueError(entry)
    return Rule(f"*.{host}", port, Scope.PUBLIC)


def _in_punycode(authority: str) -> str:
    name, colon, port = authority.partition(":")
    return name.encode("idna").decode() + colon + port

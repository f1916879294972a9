"""Hosts in one spelling, and how near to this machine an address is."""

import enum
import re
from contextlib import closing
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv6Address,
    IPv6Interface,
    ip_address,
    ip_interface,
    ip_network,
)
from typing import NamedTuple

from forkyard.linux import netlink

Address = IPv4Address | IPv6Address
Interface = IPv4Interface | IPv6Interface

LOOPBACKS = (ip_address("127.0.0.1"), ip_address("::1"))

_NAME = r"(?=.{1,253}\Z)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*"
# Resolvers read 127.1, 0x7f.0.0.1 and 2130706433 as addresses, and not all in the same way.
_NUMBER = r"(.*\.)?([0-9]+|0x[0-9a-f]*)"
_AUTHORITY = r"(?:\[(?P<bracketed>[^\]]*:[^\]]*)\]|(?P<plain>[^:]*))(?::(?P<port>[0-9]{1,5}))?"
_NAT64 = ip_network("64:ff9b::/96")
# "This network", and the clouds' metadata services that are not on a link-local address.
_ALSO_LOCAL = (
    *map(ip_network, ("0.0.0.0/8", "192.0.0.0/24", "100.100.100.200", "168.63.129.16")),
    *map(ip_network, ("fd00:ec2::/32", "fd20:ce::254")),
)


class Scope(enum.IntEnum):
    """Where an address leads. The nearer to this machine, the higher."""

    PUBLIC = 0
    PRIVATE = 1
    LOCAL = 2


class Target(NamedTuple):
    """A host, as `canonical` spells it, and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def split(authority: str) -> tuple[str, int | None]:
    """The canonical host and the port of HOST[:PORT]. Raises ValueError for anything else."""
    if not (parts := re.fullmatch(_AUTHORITY, authority)):
        raise ValueError(authority)
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and not 0 < port < 65536:
        raise ValueError(authority)
    return canonical(parts["bracketed"] or parts["plain"]), port


def canonical(host: str) -> str:
    """A name in lower case or an address in its usual form. Raises ValueError for anything else."""
    if address := literal(host):
        return str(address)
    name = host.lower().removesuffix(".")
    if not re.fullmatch(_NAME, name) or re.fullmatch(_NUMBER, name):
        raise ValueError(host)
    return name


def literal(host: str) -> Address | None:
    """The address that a host spells, if it does. One of IPv4 in IPv6's form is of IPv4."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return None if address.scope_id else address.ipv4_mapped or address
    return address


def is_loopback(host: str) -> bool:
    """Whether a canonical host spells loopback."""
    address = literal(host)
    return address.is_loopback if address else host == "localhost"


def own_interfaces() -> list[Interface]:
    """This machine's addresses as they are now, each with its network."""
    with closing(netlink.new_socket()) as route:
        return [ip_interface(found) for found in netlink.addresses(route)]


def scope(address: Address, own: list[Interface]) -> Scope:
    """A neighbour on one of the `own` networks is private, even if its address is global."""
    if address in _NAT64:
        return scope(IPv4Address(address.packed[-4:]), own)
    if _is_local(address) or any(address == interface.ip for interface in own):
        return Scope.LOCAL
    if not _is_global(address) or any(address in interface.network for interface in own):
        return Scope.PRIVATE
    return Scope.PUBLIC


def _is_local(address: Address) -> bool:
    special = address.is_loopback or address.is_link_local or address.is_multicast
    return special or address.is_unspecified or any(address in block for block in _ALSO_LOCAL)


def _is_global(address: Address) -> bool:
    if isinstance(address, IPv6Address) and (address.is_site_local or address.sixtofour):
        return False
    return address.is_global and not address.is_reserved

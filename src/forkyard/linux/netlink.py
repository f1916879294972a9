"""Route netlink: this machine's addresses, bridges and veth pairs.

A socket acts on the network namespace in which it was made, whoever holds it. The user who made a
user namespace has every capability in it, so the caller itself can wire its sandboxes.
"""

import _socket
import os
import struct

from forkyard.linux import syscalls, wire

_HEADER = struct.Struct("=IHHII")
_LINK = struct.Struct("=BxHiII")
_ADDRESS = struct.Struct("=BBBBi")
_ATTRIBUTE = struct.Struct("=HH")

_ERROR, _DONE, _NEW_LINK, _DELETE_LINK, _GET_ADDRESS = 2, 3, 16, 17, 22
_REQUEST, _ACKNOWLEDGE, _DUMP, _CREATE_NEW = 0x1, 0x4, 0x300, 0x600
_IFLA_ADDRESS, _IFLA_IFNAME, _IFLA_MASTER, _IFLA_LINKINFO, _IFLA_NET_NS_FD = 1, 3, 10, 18, 28
_INFO_KIND, _INFO_DATA, _VETH_PEER = 1, 2, 1
_IFA_ADDRESS, _IFA_LOCAL = 1, 2
_UP = 1


def new_socket() -> wire.Socket:
    """A socket for this process's network namespace."""
    return wire.Socket(_socket.AF_NETLINK, _socket.SOCK_RAW, _socket.NETLINK_ROUTE)


def new_namespace(channel: int) -> None:
    """Reply with the socket of a new namespace, which lasts as long as the socket.

    Runs through `Launcher.as_owner`.
    """
    syscalls.unshare(syscalls.CLONE_NEWNET)
    route = new_socket()
    wire.reply(wire.Socket(fileno=channel), fds=[route.fileno()])
    route.close()


def addresses(route: wire.Socket) -> list[tuple[bytes, int]]:
    """Each interface address, packed, and the length of its network's prefix."""
    found = []
    for message in _exchange(route, _GET_ADDRESS, _DUMP, bytes(_ADDRESS.size)):
        family, prefix, *_ = _ADDRESS.unpack_from(message)
        attributes = _attributes(message[_ADDRESS.size :])
        if family in (_socket.AF_INET, _socket.AF_INET6):
            # On a point-to-point link, IFA_ADDRESS is the far end's.
            found.append((attributes.get(_IFA_LOCAL) or attributes[_IFA_ADDRESS], prefix))
    return found


def add_bridge(route: wire.Socket, name: str) -> None:
    """Make a bridge, and bring it up."""
    kind = _attribute(_IFLA_LINKINFO, _attribute(_INFO_KIND, b"bridge"))
    _exchange(route, _NEW_LINK, _CREATE_NEW | _ACKNOWLEDGE, _link(name, _UP) + kind)


def add_veth(
    route: wire.Socket, name: str, bridge: int, *, peer: str, namespace: int, mac: bytes
) -> None:
    """Plug a new port into the bridge of that index. Its other end, still down, is elsewhere."""
    far_end = _link(peer) + _attribute(_IFLA_ADDRESS, mac) + _number(_IFLA_NET_NS_FD, namespace)
    kind = _attribute(_INFO_KIND, b"veth") + _attribute(_INFO_DATA, _attribute(_VETH_PEER, far_end))
    body = _link(name, _UP) + _number(_IFLA_MASTER, bridge) + _attribute(_IFLA_LINKINFO, kind)
    _exchange(route, _NEW_LINK, _CREATE_NEW | _ACKNOWLEDGE, body)


def delete(route: wire.Socket, name: str) -> None:
    """Remove an interface; of a veth pair, both ends."""
    _exchange(route, _DELETE_LINK, _ACKNOWLEDGE, _link(name))


def _link(name: str, flags: int = 0) -> bytes:
    return _LINK.pack(0, 0, 0, flags, flags) + _attribute(_IFLA_IFNAME, name.encode() + b"\0")


def _number(kind: int, value: int) -> bytes:
    return _attribute(kind, struct.pack("=I", value))


def _attribute(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def _attributes(data: bytes) -> dict[int, bytes]:
    found = {}
    while data:
        size, kind = _ATTRIBUTE.unpack_from(data)
        found[kind], data = data[_ATTRIBUTE.size : size], data[size + -size % 4 :]
    return found


def _exchange(route: wire.Socket, kind: int, flags: int, body: bytes) -> list[bytes]:
    # The serial number tells this answer from one that an interrupted caller left unread.
    serial, messages = int.from_bytes(os.urandom(4)), list[bytes]()
    route.send(_HEADER.pack(_HEADER.size + len(body), kind, _REQUEST | flags, serial, 0) + body)
    while True:
        data = route.recv(1 << 16)
        while data:
            size, answer, _, answered, _ = _HEADER.unpack_from(data)
            message, data = data[_HEADER.size : size], data[size + -size % 4 :]
            if answered != serial:
                continue
            if answer in (_ERROR, _DONE):
                if code := -struct.unpack_from("=i", message)[0]:
                    raise OSError(code, os.strerror(code))
                return messages
            messages.append(message)

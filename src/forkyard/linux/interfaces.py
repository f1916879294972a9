"""Network interfaces, through any socket of the namespace that they are in."""

import _socket
import fcntl
import struct

_GET_FLAGS, _SET_FLAGS, _SET_ADDRESS, _SET_NETMASK = 0x8913, 0x8914, 0x8916, 0x891C
_GET_INDEX, _GET_NAMESPACE = 0x8933, 0x894C
_UP, _RUNNING, _MULTICAST = 0x1, 0x40, 0x1000


def namespace(socket: int) -> int:
    """A new descriptor for the socket's network namespace."""
    return fcntl.ioctl(socket, _GET_NAMESPACE)


def index(socket: int, name: str) -> int:
    """An interface's number."""
    return int(struct.unpack_from("i", _control(socket, _GET_INDEX, name))[0])


def bring_up(socket: int, name: str, address: bytes, netmask: bytes) -> None:
    """Give an interface a packed IPv4 address, and turn it on. The socket must be an IPv4 one."""
    for request, value in ((_SET_ADDRESS, address), (_SET_NETMASK, netmask)):
        _control(socket, request, name, struct.pack("H2x4s", _socket.AF_INET, value))
    _control(socket, _SET_FLAGS, name, struct.pack("H", _UP | _MULTICAST))


def is_running(socket: int, name: str) -> bool:
    """Whether the kernel has noticed an interface's carrier. Until then it drops what is sent."""
    return bool(struct.unpack_from("H", _control(socket, _GET_FLAGS, name))[0] & _RUNNING)


def _control(socket: int, request: int, name: str, value: bytes = b"") -> bytes:
    return fcntl.ioctl(socket, request, struct.pack("16s24s", name.encode(), value))[16:]

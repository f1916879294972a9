"""A bridge in a network namespace of its own, which has no address and leads nowhere else."""

import contextlib
import errno
import itertools
import os
import socket
import threading
import time
from collections.abc import Iterator
from ipaddress import IPv4Interface

from forkyard.errors import HostError
from forkyard.linux import interfaces, netlink, wire
from forkyard.linux.client import Launcher
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.inheritance import withheld

_BRIDGE = "bridge"
_INSIDE = "eth0"
_CARRIER_SECONDS = 2


class Bridge:
    """Its methods must not run at the same time."""

    def __init__(self, launcher: Launcher) -> None:
        self._route = withheld(socket.socket(fileno=_new_namespace(launcher)))
        self._route.setblocking(True)
        self._numbers = itertools.count(1)
        self._asking = threading.Lock()
        try:
            with _needing("bridge"):
                netlink.add_bridge(self._route, _BRIDGE)
            self._index = interfaces.index(self._route.fileno(), _BRIDGE)
        except BaseException:
            self._route.close()
            raise

    def plug(self, sandbox: Connection, address: IPv4Interface) -> str:
        """Give a sandbox an interface with this address. Returns the name of its port."""
        port = f"port{next(self._numbers)}"
        # Whoever gets this address next is then where the others' ARP caches expect it.
        mac = b"\x02\x00" + address.packed
        with contextlib.ExitStack() as stack:
            stack.callback(os.close, inside := sandbox.socket())
            stack.callback(os.close, namespace := interfaces.namespace(inside))
            with _needing("veth"), self._asking:
                netlink.add_veth(
                    self._route, port, self._index, peer=_INSIDE, namespace=namespace, mac=mac
                )
            interfaces.bring_up(inside, _INSIDE, address.packed, address.netmask.packed)
            _await_carrier(inside, _INSIDE)
            _await_carrier(self._route.fileno(), port)
        return port

    def unplug(self, port: str) -> None:
        """Remove a port now. The kernel would too, but only some time after the sandbox's end."""
        # A sandbox that is collected as garbage may close in the middle of another's request.
        if self._asking.locked():
            return
        with contextlib.suppress(OSError), self._asking:
            netlink.delete(self._route, port)

    def close(self) -> None:
        """Cut every connection, and let the namespace go."""
        with self._route:
            self.unplug(_BRIDGE)


def _new_namespace(launcher: Launcher) -> int:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        launcher.as_owner("netlink.new_namespace", fds=[theirs.fileno()])
        return wire.result(ours)[2][0]


def _await_carrier(handle: int, name: str) -> None:
    deadline = time.monotonic() + _CARRIER_SECONDS
    while not interfaces.is_running(handle, name) and time.monotonic() < deadline:
        time.sleep(0.0002)


@contextlib.contextmanager
def _needing(module: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EXFULL:
            raise HostError(
                "The network is full: a bridge has 1,023 ports.", "Use several networks."
            ) from error
        if error.errno not in (errno.EOPNOTSUPP, errno.EPERM):
            raise
        raise HostError(
            f"A private network needs the kernel's {module} driver, which can't be used here.",
            f"Have root run `modprobe {module}`, or run the programs in one sandbox.",
        ) from error

"""Forwards a port to a sandbox's loopback, from the host's or from another sandbox's."""

import contextlib
import errno
import socket
from functools import partial

from forkyard.errors import InputError
from forkyard.network import streams
from forkyard.network.addresses import LOOPBACKS
from forkyard.network.serving import serving
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.sandbox import Sandbox


def forward(box: Sandbox, port: int, host_port: int | None) -> int:
    """Forward until the sandbox closes, and return the host's port: a free one, unless given."""
    _check(port)
    if host_port not in (None, 0):
        _check(host_port)
    box.connection.check()
    if not box.link.own_namespace and (host_port or port) == port:
        return port
    listener = _listen(host_port or 0)
    chosen: int = listener.getsockname()[1]
    box.link.ending.enter_context(serving(listener, partial(_pass_in, box.connection, port)))
    return chosen


def relay(box: Sandbox, port: int, other: Sandbox) -> None:
    """Have a port of one sandbox's loopback lead to the same port of another's."""
    listener = streams.listen(socket.socket(fileno=box.connection.socket()), port)
    box.link.ending.enter_context(serving(listener, partial(_pass_in, other.connection, port)))


def _check(port: object) -> None:
    if type(port) is not int or not 0 < port < 65536:
        raise InputError(f"{port!r} is not a port.", "Give a number from 1 to 65535.")


def _listen(port: int) -> socket.socket:
    try:
        return streams.listen(socket.socket(), port)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        raise InputError(
            f"Can't listen on the host's port {port}: {error.strerror}.", "Choose another port."
        ) from error


async def _pass_in(sandbox: Connection, port: int, client: socket.socket) -> None:
    with contextlib.suppress(OSError), await streams.connect(LOOPBACKS, port, sandbox) as server:
        await streams.join(client, server)

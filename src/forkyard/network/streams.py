"""Sockets on the serving thread's event loop."""

import asyncio
import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from forkyard.errors import ForkyardError
from forkyard.network.addresses import Address
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.inheritance import withheld

T = TypeVar("T")

_CHUNK = 1 << 17
_PATIENCE = 30
_PATIENCE_WITH_MORE_TO_TRY = 3
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


async def receive(source: socket.socket) -> bytes:
    """The next bytes; none at the end."""
    # While data keeps coming `sock_recv` never yields, and one flood would hold the whole loop.
    await asyncio.sleep(0)
    return await asyncio.get_running_loop().sock_recv(source, _CHUNK)


async def send(target: socket.socket, data: bytes) -> None:
    """Send all of it, as fast as the other end reads."""
    await asyncio.get_running_loop().sock_sendall(target, data)


async def join(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways, until both have ended. One way may end long before the other."""
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(_pass_on(one, other))
            group.create_task(_pass_on(other, one))
    except* OSError:
        # An orderly end would pass off a broken transfer as a whole one.
        for end in (one, other):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)


async def _pass_on(source: socket.socket, target: socket.socket) -> None:
    while data := await receive(source):
        try:
            await send(target, data)
        except ConnectionError:
            return  # What it answered before it stopped listening is still to be passed on.
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


async def connect(
    addresses: Sequence[Address], port: int, inside: Connection | None = None
) -> socket.socket:
    """Connect to the first address that answers, from the host or from `inside` a sandbox."""
    *first, last = addresses
    for address in first:
        with contextlib.suppress(OSError):
            return await _connect(address, port, inside, _PATIENCE_WITH_MORE_TO_TRY)
    return await _connect(last, port, inside, _PATIENCE)


async def _connect(
    address: Address, port: int, inside: Connection | None, patience: float
) -> socket.socket:
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    made = withheld(await _socket_in(inside, family) if inside else socket.socket(family))
    try:
        made.setblocking(False)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(patience):
            await asyncio.get_running_loop().sock_connect(made, (str(address), port))
    except BaseException:
        made.close()
        raise
    return made


async def _socket_in(sandbox: Connection, family: int) -> socket.socket:
    # PID 1 may be paused, and no other sandbox should wait for it.
    try:
        return await in_thread(
            lambda: socket.socket(fileno=sandbox.socket(family)), discard=socket.socket.close
        )
    except ForkyardError as error:
        raise ConnectionRefusedError(error.cause) from error


async def in_thread(call: Callable[[], T], discard: Callable[[T], object] = bool) -> T:
    """The result of a blocking call. If no one waits for it any more, `discard` gets it.

    A pool would let one sandbox's slow calls hold up those of the others, and the process's exit.
    """
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[T] = loop.create_future()

    def succeed(value: T) -> None:
        discard(value) if outcome.cancelled() else outcome.set_result(value)

    def fail(error: Exception) -> None:
        if not outcome.cancelled():
            outcome.set_exception(error)

    def work() -> None:
        with contextlib.suppress(RuntimeError):  # The loop was closed meanwhile.
            try:
                value = call()
            except Exception as error:  # noqa: BLE001 (the future carries it)
                loop.call_soon_threadsafe(fail, error)
            else:
                loop.call_soon_threadsafe(succeed, value)

    threading.Thread(target=work, daemon=True).start()
    return await outcome


def listen(made: socket.socket, port: int) -> socket.socket:
    """Have an IPv4 socket listen on loopback. It is closed if it can't."""
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
        made.bind(("127.0.0.1", port))
        made.listen(socket.SOMAXCONN)
    except BaseException:
        made.close()
        raise
    return made

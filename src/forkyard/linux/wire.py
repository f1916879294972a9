"""Requests and replies between a caller, the launcher and a sandbox's init.

Every request travels on a socket of its own, passed over the server's control socket, so threads
need no lock and an interrupted caller leaves nothing half read. Requests come from the caller and
are trusted. Replies may come from inside a sandbox: they are two numbers and bounded bytes.

This uses `_socket` because importing `socket` would add a third to the launcher's start.
"""

from __future__ import annotations

import _socket
import errno
import marshal
import os
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

Socket = _socket.socket

_HEADER = struct.Struct("=iiI")
_MAX_DESCRIPTORS = 12
_MAX_REPLY = 1 << 16


def request(control: Socket, name: str, *arguments: Any, fds: Sequence[int] = ()) -> Socket:
    """Send a request, and return the socket on which its reply will come."""
    ours, theirs = _socket.socketpair()
    try:
        try:
            _send(control, b"?", [theirs.fileno(), *fds])
        finally:
            theirs.close()
        body = marshal.dumps((name, arguments))
        ours.sendall(_HEADER.pack(0, 0, len(body)) + body, _socket.MSG_NOSIGNAL)
    except BaseException:
        ours.close()
        raise
    return ours


def accept(control: Socket) -> tuple[Socket, str, tuple[Any, ...], list[int]]:
    """The next request's socket, name, arguments and descriptors. EOFError when there are no more.

    A request whose sender gave up halfway is named "".
    """
    _, (first, *fds) = _receive(control, 1)
    channel = Socket(fileno=first)
    try:
        size = _HEADER.unpack(_receive(channel, _HEADER.size)[0])[2]
        name, arguments = marshal.loads(_receive(channel, size)[0])
    except EOFError:
        return channel, "", (), fds
    return channel, name, arguments, fds


def handler(server: object, name: str) -> Any:
    """The server's method for a request."""
    # The interpreter's cache of lookups would keep each new string, up to 4,096 of them.
    return getattr(server, sys.intern(f"on_{name}"))


def reply(channel: Socket, value: int = 0, data: bytes = b"", fds: Sequence[int] = ()) -> None:
    """Answer a request, and close its socket."""
    _finish(channel, _HEADER.pack(0, value, len(data)) + data, fds)


def refuse(channel: Socket, error: OSError) -> None:
    """Answer a request with an error, and close its socket."""
    text = (error.strerror or str(error)).encode(errors="replace")[:_MAX_REPLY]
    _finish(channel, _HEADER.pack(error.errno or -1, 0, len(text)) + text, ())


def result(channel: Socket, limit: int = _MAX_REPLY) -> tuple[int, bytes, list[int]]:
    """Wait for a reply and close its socket. Raises its OSError, or EOFError if none comes."""
    try:
        header, fds = _receive(channel, _HEADER.size)
        error, value, size = _HEADER.unpack(header)
        data = _receive(channel, min(size, limit))[0]
    finally:
        channel.close()
    if error:
        raise OSError(error, data.decode(errors="replace"))
    return value, data, fds


def answered(channel: Socket) -> bool:
    """Whether `result` would return at once."""
    try:
        channel.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except ConnectionResetError:
        pass
    return True


def _finish(channel: Socket, data: bytes, fds: Sequence[int]) -> None:
    try:
        _send(channel, data, fds)
    except ConnectionError:
        pass  # The caller stopped waiting.
    finally:
        channel.close()


def _send(socket: Socket, data: bytes, fds: Sequence[int]) -> None:
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(fds)}i", *fds))]
    socket.sendmsg([data], rights if fds else [], _socket.MSG_NOSIGNAL)


def _receive(socket: Socket, size: int) -> tuple[bytes, list[int]]:
    data = bytearray()
    fds: list[int] = []
    space = _socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS)
    while len(data) < size:
        try:
            part, rights, flags, _ = socket.recvmsg(
                min(size - len(data), 1 << 18), space, _socket.MSG_CMSG_CLOEXEC
            )
        except ConnectionResetError:
            part, rights, flags = b"", [], 0
        for _, _, packed in rights:
            fds += struct.unpack(f"{len(packed) // 4}i", packed)
        if not part or flags & _socket.MSG_CTRUNC:
            for fd in fds:
                os.close(fd)
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE)) if part else EOFError
        data += part
    return bytes(data), fds

"""Starts a command as another user where there is only one id. See `linux/nesting.py`."""

import _socket
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from forkyard.linux import wire
from forkyard.sandbox import pipes
from forkyard.sandbox.connection import Command, Connection


def spawn(
    connection: Connection,
    command: Command,
    tag: int,
    streams: Sequence[int],
    limits: Mapping[str, int],
) -> wire.Socket:
    """Like `Connection.spawn`. `limits` are those that PID 1 took on."""
    with ExitStack() as afterwards:
        with ExitStack() as stack:
            _, namespaces = connection.call("namespaces")
            for fd in namespaces:
                stack.callback(os.close, fd)
            gate, opener = pipes.pipe(stack, afterwards)
            arguments = command.plain(tag), connection.cgroup.address, dict(limits)
            try:
                pid = connection.launcher.as_owner(
                    "nesting.enter", *arguments, fds=[gate, *namespaces, *streams]
                )
            except OSError as error:
                connection.check()
                return _refusal(OSError(error.errno, f"{command.argv[0]}: {error.strerror}"))
        return connection.adopt(pid, tag, opener)


def _refusal(error: OSError) -> wire.Socket:
    """A command that can't start is a result, as it is when PID 1 can't start it."""
    ours, theirs = _socket.socketpair()
    wire.refuse(theirs, error)
    return ours

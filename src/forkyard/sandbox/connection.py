"""The owner's line to a sandbox's PID 1."""

import _socket
import contextlib
import itertools
import os
import select
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from forkyard.errors import ForkyardError, SandboxClosed
from forkyard.linux import wire
from forkyard.linux.client import Launcher

_GRACE_MS = 2000


class Command(NamedTuple):
    """A program to start, with all that PID 1 needs to know."""

    argv: Sequence[str]
    variables: Mapping[str, str]
    directory: str
    ids: Sequence[int] = ()
    """Its user's, its group's and its further groups'; none for root."""

    def plain(self, tag: int) -> tuple[object, ...]:
        """As it goes over the wire."""
        return list(self.argv), dict(self.variables), self.directory, tag, list(self.ids)


class Connection:
    """A new PID 1, in its namespaces and cgroup. Requests may be made from any thread."""

    def __init__(self, launcher: Launcher, *, own_network: bool) -> None:
        self._control, self.pidfd, self.cgroup = launcher.new_init(own_network=own_network)
        self.launcher = launcher
        self._owner = os.getpid()
        self._tags = itertools.count(1)
        # Held while the socket's number is in use, since after `close` it may be another file's.
        self._sending = threading.RLock()

    def new_tag(self) -> int:
        """A mark for one command and all that it starts."""
        return next(self._tags)

    def call(
        self, name: str, *arguments: object, fds: Sequence[int] = ()
    ) -> tuple[bytes, list[int]]:
        """Make a request. Returns the reply's data and descriptors, or raises its error."""
        try:
            return wire.result(self._request(name, *arguments, fds=fds))[1:]
        except EOFError:
            raise SandboxClosed from None

    def spawn(self, command: Command, tag: int, fds: Sequence[int]) -> wire.Socket:
        """Start a command. The socket becomes readable when it ends; see `exit_status`."""
        return self._request("spawn", command.plain(tag), fds=fds)

    def adopt(self, pid: int, tag: int, gate: int) -> wire.Socket:
        """Like `spawn`, for a process that waits inside for a byte on a pipe."""
        return self._request("adopt", pid, tag, fds=[gate])

    def open(self, path: str, flags: int) -> int:
        """Open a path as the sandbox sees it."""
        try:
            _, (fd,) = self.call("open", path, flags)
        except OSError as error:
            raise OSError(error.errno, os.strerror(error.errno or 0), path) from None
        return fd

    def socket(self, family: int = _socket.AF_INET) -> int:
        """The descriptor of a new stream socket on the sandbox's network."""
        _, (fd,) = self.call("socket", int(family))
        return fd

    def check(self) -> None:
        """Raise unless the sandbox is running, and is this process's to use."""
        self.check_owner()
        with self._sending:
            if self._control.fileno() < 0 or wire.answered(self._control):
                raise SandboxClosed

    def check_owner(self) -> None:
        """Raise in a process that has only inherited this object."""
        if os.getpid() != self._owner:
            raise ForkyardError(
                "A sandbox belongs to the process that started it.",
                "Snapshot it there, and start the snapshot here.",
            )

    def end(self) -> None:
        """End every process in the sandbox, and wait until they are gone."""
        if self._control.fileno() < 0 or os.getpid() != self._owner:
            return
        self._control.shutdown(_socket.SHUT_RDWR)
        exited = select.poll()
        exited.register(self.pidfd, select.POLLIN)
        if not exited.poll(_GRACE_MS):
            from forkyard.linux import syscalls

            with contextlib.suppress(ProcessLookupError):
                syscalls.kill(self.pidfd)
            exited.poll()

    def close(self) -> None:
        """End the sandbox, and release its descriptors and its cgroup."""
        if self._control.fileno() < 0 or os.getpid() != self._owner:
            return
        self.end()
        with self._sending:
            self._control.close()
        os.close(self.pidfd)
        self.cgroup.remove()

    def _request(self, name: str, *arguments: object, fds: Sequence[int]) -> wire.Socket:
        self.check_owner()
        with self._sending:
            if self._control.fileno() < 0:
                raise SandboxClosed
            try:
                return wire.request(self._control, name, *arguments, fds=fds)
            except ConnectionError:
                raise SandboxClosed from None


def exit_status(channel: wire.Socket) -> tuple[int, bytes]:
    """A command's status, and the message that a shell would print if it could not be started."""
    try:
        return wire.result(channel)[0], b""
    except EOFError:
        raise SandboxClosed from None
    except OSError as error:
        return 127 if isinstance(error, FileNotFoundError) else 126, f"{error.strerror}\n".encode()

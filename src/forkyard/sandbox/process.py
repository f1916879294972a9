"""A running command, and its result."""

import contextlib
import errno
import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import msgspec

from forkyard.errors import SandboxClosed
from forkyard.linux import wire
from forkyard.sandbox import waiting
from forkyard.sandbox.connection import Connection, exit_status
from forkyard.sandbox.warden import Watch

OUTPUT_LIMIT = 8 * 2**20
TIMED_OUT = 124

_HALF = OUTPUT_LIMIT // 2
_LARGEST_PIPE = 2**20
_SHORTEST_WAIT = 0.005

Listener = Callable[[bytes], object]


class Result(msgspec.Struct, frozen=True):
    """How a command ended. Output is text, with undecodable bytes replaced."""

    exit_code: int
    """Its status; 128 plus the number of a signal that killed it; 124 if it timed out."""
    stdout: str
    stderr: str
    timed_out: bool = False
    truncated: bool = False
    """Whether a stream passed 8 MiB, in which case its head and tail are kept."""
    out_of_memory: bool = False
    """Whether a process in the sandbox was killed for want of memory while it ran."""
    out_of_disk: bool = False
    """Whether the sandbox grew past its limit on disk while it ran."""


class Ending(Protocol):
    """Tells when a command is over. Its output can't: a background job may hold that open."""

    def fds(self) -> Sequence[int]:
        """Descriptors on which news arrives."""

    def status(self, ready: int) -> tuple[int, bytes] | None:
        """Read the news on one of them: a status and a message for stderr, or nothing yet."""

    def condemn(self) -> int | None:
        """Get ready for a signal. Returns the tag of the shell that runs the command, if any."""

    def close(self) -> None:
        """Stop listening."""


class Exit:
    """The ending of a command that PID 1 started."""

    def __init__(self, channel: wire.Socket) -> None:
        self._channel = channel

    def fds(self) -> Sequence[int]:
        return [self._channel.fileno()]

    def status(self, ready: int) -> tuple[int, bytes]:
        return exit_status(self._channel)

    def condemn(self) -> None:
        return None

    def close(self) -> None:
        self._channel.close()


class Stream:
    """One output pipe or terminal, of which the head and the tail are kept. -1 is none."""

    def __init__(self, fd: int, listener: Listener | None) -> None:
        if fd >= 0:
            os.set_blocking(fd, False)
        self.fd = fd
        self.ended = fd < 0
        self.left_out = 0
        self._listener = listener
        self._kept = bytearray()

    def read(self) -> int:
        """Take in what has arrived, and say how much that was."""
        try:
            data = os.read(self.fd, 1 << 16)
        except BlockingIOError:
            return 0
        except OSError as error:
            if error.errno != errno.EIO:  # That is how a terminal ends.
                raise
            data = b""
        self.ended = not data
        self.add(data)
        return len(data)

    def read_rest(self) -> None:
        """Take in what the pipe holds now, however fast a background job refills it."""
        room = _LARGEST_PIPE
        while not self.ended and room >= 0 and (size := self.read()):
            room -= size

    def add(self, data: bytes) -> None:
        """Append output."""
        if data and self._listener:
            self._listener(data)
        self._kept += data
        if len(self._kept) > 2 * OUTPUT_LIMIT:
            self._cut()

    def text(self) -> str:
        """All that was kept, once it has ended."""
        self._cut()
        if self.left_out:
            self._kept[_HALF:_HALF] = b"\n[%d bytes left out]\n" % self.left_out
        return self._kept.decode(errors="replace")

    def _cut(self) -> None:
        if len(self._kept) > OUTPUT_LIMIT:
            self.left_out += len(self._kept) - OUTPUT_LIMIT
            del self._kept[_HALF:-_HALF]


class Execution:
    """A command that has been started. Its output is read only while someone waits for it."""

    def __init__(
        self,
        connection: Connection,
        tag: int,
        ending: Ending,
        streams: tuple[Stream, Stream],
        watch: Watch,
    ) -> None:
        self._connection = connection
        self._tag = tag
        self._ending = ending
        self._streams = streams
        self._watch = watch
        self._result: Result | None = None

    def wait(self, timeout: float | None = None) -> Result | None:
        """The result, or None if the command is still running after `timeout` seconds.

        An exception meanwhile, such as KeyboardInterrupt, kills the command.
        """
        if self._result is None:
            try:
                if status := self._pump(waiting.deadline_in(timeout)):
                    self._result = self._conclude(*status)
                    self.release()
            except BaseException:
                self.abandon()
                raise
        return self._result

    def finish(self, timeout: float | None = None) -> Result:
        """The result. After `timeout` seconds the command is killed, with all that it started."""
        deadline = waiting.deadline_in(timeout)
        while not (result := self.wait(timeout)):
            # The time for which a fork or a snapshot kept it still doesn't count.
            timeout = deadline + self._watch.paused() - time.monotonic()
            if timeout <= 0:
                self.signal()
                return msgspec.structs.replace(self.finish(), exit_code=TIMED_OUT, timed_out=True)
            timeout = max(timeout, _SHORTEST_WAIT)
        return result

    def signal(self, number: int = signal.SIGKILL) -> None:
        """Signal the command and all its descendants."""
        runner = self._ending.condemn() or self._tag
        self._connection.call("signal", self._tag, runner, self._watch.since, int(number))

    def abandon(self) -> None:
        """Kill the command, and give up its output."""
        self._result = Result(128 + signal.SIGKILL, "", "")
        try:
            with contextlib.suppress(SandboxClosed):
                self.signal()
        finally:
            self.release()

    def release(self) -> None:
        """Stop listening. A command that is still running goes on."""
        self._ending.close()
        for stream in self._streams:
            fd, stream.fd, stream.ended = stream.fd, -1, True
            if fd >= 0:
                os.close(fd)

    def _pump(self, deadline: float) -> tuple[int, bytes] | None:
        while True:
            streams = {stream.fd: stream for stream in self._streams if not stream.ended}
            if min(news := self._ending.fds()) < 0:
                raise SandboxClosed  # By a listener or a signal handler, in this very thread.
            for fd in waiting.ready((*streams, *news), deadline):
                if fd in streams:
                    streams[fd].read()
                elif status := self._ending.status(fd):
                    return status
            if time.monotonic() >= deadline:
                return None

    def _conclude(self, exit_code: int, message: bytes) -> Result:
        stdout, stderr = self._streams
        stdout.read_rest()
        stderr.read_rest()
        stderr.add(message)
        if still_open := [stream.fd for stream in self._streams if not stream.ended]:
            self._connection.call("drain", fds=still_open)
        texts = stdout.text(), stderr.text()
        truncated = bool(stdout.left_out or stderr.left_out)
        return Result(exit_code, *texts, False, truncated, *self._watch.breaches())

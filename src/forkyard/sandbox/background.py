"""A command that runs while its caller does other things."""

import contextlib
import os
import select
import signal
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from forkyard.errors import InputError, SandboxClosed
from forkyard.sandbox import pipes, waiting
from forkyard.sandbox.connection import Command
from forkyard.sandbox.inheritance import withheld
from forkyard.sandbox.inputs import as_bytes, check_timeout
from forkyard.sandbox.process import OUTPUT_LIMIT, Execution, Listener, Result
from forkyard.sandbox.runner import Runner

_END_OF_INPUT = b"\x04"
_ROWS, _COLUMNS = 24, 80


class Process:
    """A command in the background, from `Sandbox.start`. Any thread may use it.

    It runs until it ends, is killed, or its sandbox closes; dropping the handle doesn't stop it.
    """

    def __init__(
        self,
        box: Runner,
        command: Command,
        *,
        terminal: bool,
        timeout: float | None,
        on_stdout: Listener | None,
        on_stderr: Listener | None,
    ) -> None:
        check_timeout(timeout)
        self._box = box  # Held so that the sandbox isn't collected from under its process.
        self._terminal = terminal
        self._news = _News(on_stdout)
        with ExitStack() as theirs, ExitStack() as ours:
            if terminal:
                near, far = box.terminal(theirs)
                termios.tcsetwinsize(near, (_ROWS, _COLUMNS))
                ours.callback(os.close, keyboard := os.dup(near))
                variables = {"TERM": "xterm-256color", **command.variables}
                command = command._replace(variables=variables)
                self._execution = box.start_on(near, far, command, self._news.hear)
            else:
                source, keyboard = pipes.pipe(theirs, ours)
                self._execution = box.start(
                    command, stdin=source, on_stdout=self._news.hear, on_stderr=on_stderr
                )
            self._input = _Input(keyboard)
            ours.pop_all()
        arguments = (self._execution, timeout, self._news, self._input)
        threading.Thread(target=_follow, args=arguments, name="forkyard-job", daemon=True).start()

    def read(self, timeout: float | None = None) -> bytes:
        """The stdout that has come since the last read, waiting up to `timeout` seconds for some.

        Empty if the time passes or the command has ended. The last 8 MiB wait to be read.
        """
        self._box.connection.check_owner()
        return self._news.take(timeout)

    def write(self, data: bytes | str) -> None:
        """Send input, waiting while the command's buffer is full. BrokenPipeError once closed."""
        self._input.write(as_bytes(data))

    def close_stdin(self) -> None:
        """End the input. On a terminal, this types Ctrl-D."""
        if self._terminal:
            with contextlib.suppress(BrokenPipeError):
                self.write(_END_OF_INPUT)
        else:
            self._input.close()

    def resize(self, rows: int, columns: int) -> None:
        """Change the size of its terminal, which starts as 24 by 80."""
        if not self._terminal:
            raise InputError("This process has no terminal.", "Start it with terminal=True.")
        if rows not in range(1, 2**16) or columns not in range(1, 2**16):
            raise InputError(f"A terminal can't be {rows!r} by {columns!r}.")
        self._input.resize(rows, columns)

    def wait(self, timeout: float | None = None) -> Result | None:
        """The result, or None if the command is still running after `timeout` seconds."""
        self._box.connection.check_owner()
        return self._news.result(timeout)

    def kill(self, signal_number: int = signal.SIGKILL) -> None:
        """Signal the command and all that it started. Harmless once they have ended."""
        if signal_number not in range(1, signal.NSIG):
            raise InputError(f"{signal_number!r} is not a signal's number.")
        with contextlib.suppress(SandboxClosed):
            self._execution.signal(signal_number)


class _News:
    """Output and the outcome, on their way from the following thread to whoever asks."""

    def __init__(self, listener: Listener | None) -> None:
        self._watchers: set[Callable[[], object]] = set()
        self._listener = listener
        self._changed = threading.Condition()
        self._unread = bytearray()
        self.outcome: Result | BaseException | None = None

    @contextlib.contextmanager
    def watched(self, watcher: Callable[[], object]) -> Iterator[None]:
        """While the block runs, call `watcher` in the following thread at every piece of news."""
        with self._changed:
            self._watchers.add(watcher)
        try:
            yield
        finally:
            with self._changed:
                self._watchers.remove(watcher)

    def hear(self, data: bytes) -> None:
        if self._listener:
            self._listener(data)
        with self._changed:
            self._unread += data
            del self._unread[:-OUTPUT_LIMIT]
            self._announce()

    def conclude(self, outcome: Result | BaseException) -> None:
        with self._changed:
            self.outcome = outcome
            self._announce()

    def take(self, timeout: float | None) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._unread or self.outcome, timeout)
            data, self._unread = bytes(self._unread), bytearray()
        return data

    def result(self, timeout: float | None) -> Result | None:
        with self._changed:
            outcome = self._changed.wait_for(lambda: self.outcome, timeout)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def _announce(self) -> None:
        self._changed.notify_all()
        for watcher in self._watchers:
            watcher()


class _Input:
    """A descriptor that one thread may close while another writes to it."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._using = threading.Lock()
        withheld(self)  # Or the input would end only when a forked child did.

    def fileno(self) -> int:
        return self._fd

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            with self._using:
                if (fd := self._fd) < 0:
                    raise BrokenPipeError("The command's input is closed")
                with contextlib.suppress(BlockingIOError):
                    rest = rest[os.write(fd, rest) :]
                    continue
            # Briefly, since by now the number may be another file's.
            waiting.ready([fd], waiting.deadline_in(0.1), select.POLLOUT)

    def resize(self, rows: int, columns: int) -> None:
        with self._using:
            if self._fd >= 0:
                termios.tcsetwinsize(self._fd, (rows, columns))

    def close(self) -> None:
        with self._using:
            fd, self._fd = self._fd, -1
            if fd >= 0:
                os.close(fd)


def _follow(execution: Execution, timeout: float | None, news: _News, stdin: _Input) -> None:
    outcome: Result | BaseException
    try:
        outcome = execution.finish(timeout)
    except BaseException as error:  # noqa: BLE001 (`wait` raises it)
        outcome = error
    stdin.close()
    news.conclude(outcome)

"""Connects a command in a sandbox to this process's own standard streams.

Bytes are relayed. The caller's descriptors never go inside, where a program could keep the user's
terminal, or reopen a redirected file through /proc.
"""

import contextlib
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from forkyard.sandbox.process import Result
from forkyard.sandbox.sandbox import Sandbox

_STDIN, _STDOUT, _STDERR = range(3)
_CHUNK = 1 << 16


def attach(box: Sandbox, argv: Sequence[str], timeout: float | None, user: str | None) -> Result:
    """Run a command and wait for it. It gets a terminal if this process has one."""
    stdout, stderr = partial(_write, _STDOUT), partial(_write, _STDERR)
    if all(map(os.isatty, (_STDIN, _STDOUT, _STDERR))) and _in_foreground():
        return _on_terminal(box, argv, timeout, user)
    read_end, write_end = os.pipe()
    threading.Thread(target=_forward_input, args=(write_end,), daemon=True).start()
    try:
        command = box.command(argv, user=user)
        execution = box.start(command, stdin=read_end, on_stdout=stdout, on_stderr=stderr)
    finally:
        os.close(read_end)
    return execution.finish(timeout)


def _in_foreground() -> bool:
    """Whether reading standard input is safe: a background job that reads a terminal is stopped."""
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return True


def _forward_input(target: int) -> None:
    with contextlib.suppress(OSError):
        while _in_foreground() and (data := os.read(_STDIN, _CHUNK)):
            _write(target, data)
    os.close(target)


def _write(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


def _on_terminal(
    box: Sandbox, argv: Sequence[str], timeout: float | None, user: str | None
) -> Result:
    variables = {} if "TERM" in box.variables else {"TERM": _terminal_type()}
    command = box.command(argv, variables=variables, user=user)
    with ExitStack() as stack:
        # Holding the far end too means that the command can close it without ending the relay.
        near, far = box.terminal(stack)
        termios.tcsetattr(far, termios.TCSANOW, termios.tcgetattr(_STDIN))
        with _raw_input(), _following_size(near):
            execution = box.start_on(near, far, command, partial(_write, _STDOUT))
            threading.Thread(target=_forward_input, args=(os.dup(near),), daemon=True).start()
            result = execution.finish(timeout)
    _write(_STDERR, result.stderr.encode())
    return result


def _terminal_type() -> str:
    """The user's, if minimal Debian describes it."""
    known = ("dumb", "linux", "vt100", "xterm", "screen", "screen-256color", "tmux-256color")
    return name if (name := os.environ.get("TERM", "")) in known else "xterm-256color"


@contextlib.contextmanager
def _raw_input() -> Iterator[None]:
    saved = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have hung up.
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, saved)


@contextlib.contextmanager
def _following_size(terminal: int) -> Iterator[None]:
    def resize(*_: object) -> None:
        termios.tcsetwinsize(terminal, termios.tcgetwinsize(_STDIN))

    previous = signal.signal(signal.SIGWINCH, resize)
    try:
        resize()
        yield
    finally:
        signal.signal(signal.SIGWINCH, previous)

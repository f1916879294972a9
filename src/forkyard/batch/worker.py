"""The process that does one job of a parallel map.

The job comes pickled on stdin, which then stays open for as long as the parent wants it done.
Messages go back on stdout, a line of JSON each.
"""

import fcntl
import os
import pickle
import select
import signal
import sys
import threading
import traceback
from typing import Literal

import msgspec

from forkyard import progress
from forkyard.errors import ForkyardError, InputError

_LONGEST_REPORT = 100_000

Fault = Literal["input", "host", "crash", "timeout"]


class Progress(msgspec.Struct, tag=True):
    """One report of `forkyard.progress`."""

    level: int
    message: str


class Done(msgspec.Struct, tag=True):
    """What the job returned, as plain data."""

    value: object


class Failed(msgspec.Struct, tag=True):
    """Why the job returned nothing."""

    fault: Fault
    cause: str

    @classmethod
    def of(cls, error: ForkyardError) -> "Failed":
        """The error's cause and remedy, and whose fault it is."""
        cause = _encodable(f"{error.cause} {error.remedy}".strip())
        return cls("input" if isinstance(error, InputError) else "host", cause)


def main() -> None:
    """Do the job."""
    # Whatever else is printed, here or by a child, must not pass for a message.
    channel, lock = os.fdopen(os.dup(1), "wb", closefd=False), threading.Lock()
    os.dup2(2, 1)

    def send(message: Progress | Done | Failed) -> None:
        with lock:
            channel.write(msgspec.json.encode(message) + b"\n")
            channel.flush()

    job = pickle.load(sys.stdin.buffer)
    _end_with_parent()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with progress.listening(lambda level, text: send(Progress(level, _encodable(text)))):
        try:
            send(Done(job()))
        except ForkyardError as error:
            send(Failed.of(error))
        except Exception as error:  # noqa: BLE001 (it is this job's result)
            traceback.print_exc()
            send(Failed("crash", _encodable(f"Internal error: {error!r}")))


def _encodable(text: str) -> str:
    return text[:_LONGEST_REPORT].encode(errors="replace").decode()


def _end_with_parent() -> None:
    """Have the kernel kill this process group when stdin closes, however stuck Python is."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        sys.exit(1)

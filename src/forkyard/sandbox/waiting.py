"""Waiting for descriptors, in a way that another thread can cut short."""

import os
import select
import time
from collections.abc import Iterable
from contextvars import ContextVar


class Cancelled(BaseException):
    """The caller no longer wants the result. Like KeyboardInterrupt, it ends what was started."""


class Cancellation:
    """While it is `current`, `cancel` makes every wait here raise Cancelled."""

    def __init__(self) -> None:
        self.fd = os.eventfd(0)

    def cancel(self) -> None:
        """Cut the waits short, from any thread."""
        os.eventfd_write(self.fd, 1)

    def close(self) -> None:
        """Release the descriptor."""
        os.close(self.fd)


current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def deadline_in(seconds: float | None) -> float:
    """The time on `time.monotonic`'s clock when so many seconds have passed; None is never."""
    return time.monotonic() + (float("inf") if seconds is None else seconds)


def ready(fds: Iterable[int], deadline: float, event: int = select.POLLIN) -> list[int]:
    """The descriptors that are ready or have ended; none if the deadline passes first."""
    poll = select.poll()
    for fd in fds:
        poll.register(fd, event)
    if cancellation := current.get():
        poll.register(cancellation.fd, select.POLLIN)
    while True:
        left = deadline - time.monotonic()
        # poll takes no timeout longer than about 24 days.
        found = [fd for fd, _ in poll.poll(1000 * min(max(left, 0), 86_400))]
        if cancellation and cancellation.fd in found:
            raise Cancelled
        if found or left <= 0:
            return found


def sleep(seconds: float) -> None:
    """Do nothing for a while."""
    ready((), deadline_in(seconds))

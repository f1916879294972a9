"""Output that the owner no longer reads. PID 1 does, so that its writers can go on."""

import os
import select

_LONGEST_LOG = 2**20


class Drains:
    """Pipes and terminals, each read to its end whenever `poll` finds it ready."""

    def __init__(self, poll: "select.poll") -> None:
        self._poll = poll
        self._logs: dict[int, int | None] = {}

    def __contains__(self, fd: int) -> bool:
        return fd in self._logs

    def add(self, fd: int, log: int | None = None) -> None:
        """Take over a descriptor, and the file that is to get its output, if any is."""
        self._logs[fd] = log
        self._poll.register(fd, select.POLLIN)
        # Better that the oldest job loses its output than that no command can start.
        if len(self._logs) > os.sysconf("SC_OPEN_MAX") // 2:
            self._remove(next(iter(self._logs)))

    def read(self, fd: int) -> None:
        """Take what has arrived."""
        try:
            data = os.read(fd, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""  # That is how a terminal ends.
        if not data:
            self._remove(fd)
        elif (log := self._logs[fd]) is not None:
            _append(log, data)

    def _remove(self, fd: int) -> None:
        if (log := self._logs.pop(fd)) is not None:
            os.close(log)
        self._poll.unregister(fd)
        os.close(fd)


def _append(log: int, data: bytes) -> None:
    try:
        if os.fstat(log).st_size > _LONGEST_LOG:
            os.ftruncate(log, 0)
        os.write(log, data)
    except OSError:
        return  # Losing output is better than holding up its writer.

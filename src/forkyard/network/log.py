"""What a sandbox asked its proxy for."""

import time
from collections import deque
from typing import NamedTuple

from forkyard.sandbox.link import Link

LENGTH = 1000


class Request(NamedTuple):
    """One request. Of a URL, only the host and the port are kept."""

    time: float
    method: str
    host: str
    port: int
    allowed: bool


class Log:
    """The latest requests. One thread may add to it while others read."""

    def __init__(self) -> None:
        self._requests: deque[Request] = deque(maxlen=LENGTH)

    def add(self, method: str, host: str, port: int, *, allowed: bool) -> None:
        """Note a request that has just been judged."""
        self._requests.append(Request(time.time(), method[:32], host, port, allowed))

    def requests(self) -> list[Request]:
        """Oldest first."""
        return list(self._requests.copy())


class LoggedLink(Link):
    """A link that has a proxy."""

    log: Log

"""Limits that no kernel mechanism holds for us, kept by looking often."""

import contextlib
import os
import threading
import time

from forkyard.errors import SandboxClosed
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.writable import Writable

_INTERVAL = 0.05
_LONGEST_REST = 20
_SHARE_OF_TIME = 0.2


class Poller:
    """A thread that kills the largest process when memory is over, and all when disk is."""

    def __init__(
        self, connection: Connection, writable: Writable, memory: int = 0, disk: int = 0
    ) -> None:
        self._connection = connection
        self._writable = writable
        self._memory, self._disk = memory, disk
        self._memory_kills = self._disk_kills = 0
        self._used = self._free = self._churn = 0
        self._measured = self._took = 0.0
        self._measuring = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="forkyard-limits", daemon=True)
        self._thread.start()

    @property
    def counts(self) -> tuple[int, int]:
        """How often memory and disk have run out."""
        with self._measuring:
            return self._memory_kills, self._disk_kills

    def check_disk(self, *, after_command: bool) -> None:
        """Kill everything if the disk is over its limit and still growing. Deleting is allowed."""
        with self._measuring:
            if not self._disk or self._closed.is_set() or not self._is_due(after_command):
                return
            started = time.monotonic()
            before, self._used, self._churn = self._used, self._writable.size(), 0
            self._measured, self._took = started, time.monotonic() - started
            if self._used > max(self._disk, before):
                self._disk_kills += 1
                with contextlib.suppress(ProcessLookupError):
                    self._connection.call("kill_all")

    def close(self) -> None:
        """Stop, and leave the sandbox's files alone from now on."""
        self._closed.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _watch(self) -> None:
        while not self._closed.wait(_INTERVAL):
            try:
                self._check_memory()
                self.check_disk(after_command=False)
            except SandboxClosed:
                return
            except OSError:
                # Better no sandbox than one that has shaken off its limit.
                self._connection.end()

    def _is_due(self, after_command: bool) -> bool:
        """Measuring walks the whole layer, so the disk's free space serves as a hint."""
        free = _free_bytes(self._writable)
        self._churn, self._free = self._churn + abs(self._free - free), free
        suspect, rest = self._churn > self._disk - self._used, time.monotonic() - self._measured
        if after_command:
            return suspect or self._took < _INTERVAL
        return rest > self._took / _SHARE_OF_TIME and (suspect or rest > _LONGEST_REST)

    def _check_memory(self) -> None:
        with self._measuring:
            while self._memory and self._connection.call("hold_memory", self._memory)[0]:
                self._memory_kills += 1
                time.sleep(_INTERVAL)  # Its pages take a moment to go.


def _free_bytes(writable: Writable) -> int:
    facts = os.statvfs(writable.upper)
    return facts.f_bfree * facts.f_frsize

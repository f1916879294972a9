"""Holds a sandbox to its limits: with its cgroup where it can, else by the best other means."""

import contextlib
import math
import os
import struct
import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from forkyard.errors import HostError
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.limits import Limit, Limits, Usage

if TYPE_CHECKING:
    from forkyard.sandbox.polling import Poller
    from forkyard.sandbox.writable import Writable

DEFAULT_PROCESSES = 8192
DEFAULT_SHARE_OF_MEMORY = 0.75


class Warden:
    """Raises HostError for a limit that was asked for and can't be enforced."""

    def __init__(self, connection: Connection, asked: Limits) -> None:
        self.limits: dict[str, Limit] = {}
        """Those in force, by name."""
        self.for_init: dict[str, int] = {}
        """Those that PID 1 must take on."""
        self._connection = connection
        self._cgroup = connection.cgroup
        self._poller: Poller | None = None
        self._pauses: tuple[float, float | None] = (0, None)
        self._limit_memory(asked.memory)
        self._limit_processes(asked.processes)
        if asked.cpus:
            self._limit_cpus(asked.cpus)
        if asked.disk:
            self.limits["disk"] = Limit(asked.disk, "polling")
            self.for_init["file"] = asked.disk + 1  # So that a file cut short there is over it.
        if asked.lifetime:
            self.limits["lifetime"] = Limit(asked.lifetime, "timer")
            self.for_init["lifetime"] = math.ceil(asked.lifetime * 1000)

    def start_polling(self, writable: "Writable") -> None:
        """Start checking the limits that the kernel doesn't."""
        if polled := {
            name: int(each.value) for name, each in self.limits.items() if each.by == "polling"
        }:
            from forkyard.sandbox.polling import Poller

            self._poller = Poller(self._connection, writable, **polled)

    def close(self) -> None:
        """Stop checking."""
        if self._poller:
            self._poller.close()

    def usage(self) -> Usage:
        """The CPU time and the peak of memory so far."""
        self._connection.check()
        features = self._cgroup.features
        seconds = self._cgroup.cpu_seconds() if "cpuacct" in features else None
        peak = self._cgroup.peak_memory() if "memory" in features else None
        if seconds is None or peak is None:
            counted = Usage(*struct.unpack("dQ", self._connection.call("census")[0]))
            return Usage(seconds or counted.cpu_seconds, peak or counted.peak_memory)
        return Usage(seconds, peak)

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """Keep every process still while the block runs, if there is a freezer."""
        if "freezer" not in self._cgroup.features:
            yield
            return
        self._pauses = (self.seconds_paused(), time.monotonic())
        try:
            self._cgroup.freeze()
            yield
        finally:
            self._cgroup.thaw()
            self._pauses = (self.seconds_paused(), None)

    def seconds_paused(self) -> float:
        """For how long the sandbox has been kept still in all."""
        earlier, since = self._pauses
        return earlier + (time.monotonic() - since if since else 0)

    def kills(self, *, after_checking: bool = False) -> tuple[int, int]:
        """How often memory and disk have run out."""
        if after_checking and self._poller:
            self._poller.check_disk(after_command=True)
        memory, disk = self._poller.counts if self._poller else (0, 0)
        if "memory" in self._cgroup.features:
            try:
                memory = self._cgroup.memory_kills()
            except OSError:
                self._connection.check()  # The cgroup goes when the sandbox is closed.
                raise
        return memory, disk

    def _limit_memory(self, size: int | None) -> None:
        if size:
            self.for_init["shared_memory"] = size // 2
        if "memory" in self._cgroup.features:
            size = size or _default_memory()
            self._cgroup.limit_memory(size)
            self.limits["memory"] = Limit(size, "cgroup")
        elif size:
            self.limits["memory"] = Limit(size, "polling")

    def _limit_processes(self, asked: int | None) -> None:
        count = asked or DEFAULT_PROCESSES
        if "pids" in self._cgroup.features:
            self._cgroup.limit_processes(count)
            self.limits["processes"] = Limit(count, "cgroup")
        elif _rlimit_counts_processes():
            self.for_init["processes"] = count
            self.limits["processes"] = Limit(count, "rlimit")
        elif asked:
            raise HostError(
                "Can't limit processes here: for root, or before Linux 5.14, that takes a cgroup.",
                "Run as an ordinary user, or name a cgroup in FORKYARD_CGROUP.",
            )

    def _limit_cpus(self, cpus: float) -> None:
        if "cpu" in self._cgroup.features:
            # v1 refuses more than a parent has, and a kernel may lack quotas altogether.
            with contextlib.suppress(OSError):
                self._cgroup.limit_cpus(cpus)
                self.limits["cpus"] = Limit(cpus, "cgroup")
                return
        if cpus != int(cpus):
            raise HostError(
                f"Can't limit CPU to {cpus} cores here: part of a core takes a cgroup.",
                "Ask for whole cores, or name a cgroup in FORKYARD_CGROUP.",
            )
        self.for_init["cores"] = int(cpus)
        self.limits["cpus"] = Limit(cpus, "affinity")


class Watch:
    """What has befallen a sandbox since a command began."""

    def __init__(self, warden: Warden) -> None:
        self.since = time.clock_gettime(time.CLOCK_BOOTTIME)
        self._warden = warden
        self._kills = warden.kills()
        self._paused = warden.seconds_paused()

    def breaches(self) -> tuple[bool, bool]:
        """Whether memory has run out, and whether disk has."""
        memory, disk = self._warden.kills(after_checking=True)
        return memory > self._kills[0], disk > self._kills[1]

    def paused(self) -> float:
        """For how many seconds it has been kept still."""
        return self._warden.seconds_paused() - self._paused


@cache
def _default_memory() -> int:
    return int(os.sysconf("SC_PHYS_PAGES") * DEFAULT_SHARE_OF_MEMORY) * os.sysconf("SC_PAGE_SIZE")


def _rlimit_counts_processes() -> bool:
    """Linux exempts root, and before 5.14 counted all of a user's processes, not one sandbox's."""
    major, minor = (int(part) for part in os.uname().release.replace("-", ".").split(".")[:2])
    # In a rootless container, root is someone else, and the kernel's own files are nobody's.
    really_root = os.getuid() == os.stat("/proc").st_uid
    return (major, minor) >= (5, 14) and not really_root

"""A sandbox's processes as its PID 1 sees them, and what they use where no cgroup counts it."""

import os
import resource
import time

from forkyard.linux import SCRATCH, syscalls

_SIGCONT, _SIGSTOP = 18, 19
_IN_MEMORY = ("/dev/shm", SCRATCH)


def cpu_seconds() -> float:
    """The CPU time of the living, and of those that have been waited for."""
    rows = map(status_fields, processes())
    return sum(int(ticks) for row in rows for ticks in row[11:15]) / os.sysconf("SC_CLK_TCK")


def largest_peak(commands: list[int]) -> int:
    """The most memory that any one process has held, in bytes. `commands` are our children."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    shells = [pid for pid in commands if b"(bash) S" in read(pid, "stat")]
    living = [_size(read(pid, "status"), b"VmHWM:") for pid in processes()]
    return max(ended, *living, *map(_peak_of_children, shells))


def _peak_of_children(shell: int) -> int:
    """The kernel tells what a process's children used only when it ends or stops."""
    os.kill(shell, _SIGSTOP)
    try:
        for _ in range(100):
            if (peak := syscalls.peak_if_stopped(shell)) is not None:
                return peak
            time.sleep(0.001)
        return 0
    finally:
        os.kill(shell, _SIGCONT)


def hold_memory_to(limit: int) -> bool:
    """Kill the largest process if the sandbox is over its limit, and say whether it was."""
    room = limit - sum(map(_used, _IN_MEMORY))
    sizes = {pid: _size(read(pid, "status"), b"RssAnon:") for pid in processes() if pid != 1}
    shared = sum(_size(read(pid, "status"), b"RssShmem:") for pid in sizes)
    if sum(sizes.values()) + shared <= room:
        return False
    # That counted a page once for each process that maps it. The exact count is slower.
    sizes = {pid: _own_share(pid) or size for pid, size in sizes.items()}
    if not sizes or sum(sizes.values()) <= room:
        return False
    try:
        os.kill(max(sizes, key=sizes.__getitem__), syscalls.SIGKILL)
    except ProcessLookupError:
        return False
    return True


def _own_share(pid: int) -> int:
    rollup = read(pid, "smaps_rollup")
    return _size(rollup, b"Pss_Anon:") + _size(rollup, b"Pss_Shmem:")


def _used(path: str) -> int:
    facts = os.statvfs(path)
    return (facts.f_blocks - facts.f_bfree) * facts.f_frsize


def processes() -> set[int]:
    """All that are in the sandbox."""
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def status_fields(pid: int) -> list[bytes]:
    """Those of /proc/PID/stat that follow the name; none if the process is gone."""
    return read(pid, "stat").rpartition(b")")[2].split()


def read(pid: int, name: str) -> bytes:
    """One of a process's files in /proc; nothing if it can't be read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _size(text: bytes, label: bytes) -> int:
    return int((text.partition(b"\n" + label)[2].split(None, 1) or [b"0"])[0]) * 1024

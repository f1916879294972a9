"""What the kernel says about processes and memory."""

import contextlib
import os
from pathlib import Path


def children():
    """Every process's children, by its id."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]
            found.setdefault(int(parent), []).append(int(pid))
    return found


def descendants(pid):
    tree = children()
    found = list(tree.get(pid, []))
    for each in found:
        found += tree.get(each, [])
    return found


def launcher():
    """Its id, while it is this process's only child."""
    (pid,) = children()[os.getpid()]
    return pid


def memory(path, *fields):
    """The sum of some fields of a file like /proc/meminfo, in bytes."""
    rows = (line.partition(":") for line in Path(path).read_text().splitlines())
    return 1024 * sum(int(value.split()[0]) for name, _, value in rows if name in fields)


def pss(pids):
    return sum(memory(f"/proc/{pid}/smaps_rollup", "Pss") for pid in pids)


def available():
    """MemAvailable, with the free pages on the per-CPU lists, which it leaves out."""
    rows = map(str.split, Path("/proc/zoneinfo").read_text().splitlines())
    listed = sum(int(row[1]) for row in rows if row[:1] == ["count:"])
    return memory("/proc/meminfo", "MemAvailable") + listed * os.sysconf("SC_PAGE_SIZE")


def cgroups():
    """How many the kernel holds. A removed one lives on while anything is charged to it."""
    rows = map(str.split, Path("/proc/cgroups").read_text().splitlines()[1:])
    separate = {hierarchy: int(count) for _, hierarchy, count, _ in rows if hierarchy != "0"}
    counts = list(separate.values())
    for path in Path("/sys/fs/cgroup/cgroup.stat"), Path("/sys/fs/cgroup/unified/cgroup.stat"):
        if path.exists():
            stat = dict(map(str.split, path.read_text().splitlines()))
            counts += [int(stat["nr_descendants"]), int(stat["nr_dying_descendants"])]
    return sum(counts)

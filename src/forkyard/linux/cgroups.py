"""One sandbox's cgroup: its limits, its counters and its freezer, under v1, v2 or a mix of both."""

import errno
import os
import time

Places = dict[str, tuple[str, int]]
"""For each of "memory", "pids", "cpu", "cpuacct" and "freezer" that can be had: the folder in
which a launcher makes its sandboxes' cgroups, and that folder's cgroup version."""

_PERIOD = 100_000
_PATIENCE = 10


class Cgroup:
    """A folder of one name in each place. `features` says which of the methods may be called."""

    def __init__(self, places: Places, name: str) -> None:
        self.features = places.keys()
        self._places = places
        self._name = name
        self.address = (places, name)
        """What another process needs to find it."""
        self._folders = {f"{place}/{name}": version for place, version in places.values()}

    def create(self) -> int | None:
        """Make it. Returns a descriptor of its v2 folder, if it has one, to start a process in."""
        for folder in self._folders:
            os.mkdir(folder)
        unified = [folder for folder, version in self._folders.items() if version == 2]
        return os.open(unified[0], os.O_DIRECTORY) if unified else None

    def join(self) -> None:
        """Move this process, which has one thread, into the v1 folders."""
        for folder, version in self._folders.items():
            if version == 1:
                write(f"{folder}/tasks", 0)  # Unlike cgroup.procs, this takes no global lock.

    def move_in(self) -> None:
        """Like `join`, for a process that did not start in the v2 folder."""
        for folder, version in self._folders.items():
            write(f"{folder}/{'tasks' if version == 1 else 'cgroup.procs'}", 0)

    def remove(self) -> None:
        """Remove it, once the processes in it have been killed."""
        for folder in self._folders:
            _remove(folder)

    def limit_memory(self, size: int) -> None:
        """Limit memory, and allow no swap beyond it."""
        self._write("memory", "memory.limit_in_bytes", "memory.max", size)
        no_swap = size if self._version("memory") == 1 else 0
        try:
            self._write("memory", "memory.memsw.limit_in_bytes", "memory.swap.max", no_swap)
        except FileNotFoundError:
            return  # This kernel doesn't count swap.

    def limit_processes(self, count: int) -> None:
        """Limit processes and threads together."""
        self._write("pids", "pids.max", "pids.max", count)

    def limit_cpus(self, cpus: float) -> None:
        """Limit CPU time to that of so many cores."""
        self._write("cpu", "cpu.cfs_quota_us", "cpu.max", round(cpus * _PERIOD))

    def memory_kills(self) -> int:
        """How many processes were killed for want of memory."""
        return _field(self._read("memory", "memory.oom_control", "memory.events"), b"oom_kill")

    def peak_memory(self) -> int | None:
        """The most bytes that were ever in use at once. v2 has told that since Linux 5.19."""
        try:
            return int(self._read("memory", "memory.max_usage_in_bytes", "memory.peak"))
        except FileNotFoundError:
            return None

    def cpu_seconds(self) -> float:
        """The CPU time of all processes that were ever in it."""
        text = self._read("cpuacct", "cpuacct.usage", "cpu.stat")
        return (
            int(text) / 1e9 if self._version("cpuacct") == 1 else _field(text, b"usage_usec") / 1e6
        )

    def freeze(self) -> None:
        """Stop every process, unnoticed by them, and wait until the last has stopped."""
        self._set_frozen("FROZEN", 1)
        deadline, pause = time.monotonic() + _PATIENCE, 20e-6
        while not self._frozen():
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "A process is stuck in the kernel, and can't be paused")
            time.sleep(pause)
            pause = min(2 * pause, 0.005)

    def thaw(self) -> None:
        """Let the processes go on."""
        self._set_frozen("THAWED", 0)

    def _set_frozen(self, *states: object) -> None:
        state = states[self._version("freezer") - 1]
        self._write("freezer", "freezer.state", "cgroup.freeze", state)

    def _frozen(self) -> bool:
        state = self._read("freezer", "freezer.state", "cgroup.events")
        return b"FROZEN" in state or b"frozen 1" in state

    def _version(self, feature: str) -> int:
        return self._places[feature][1]

    def _path(self, feature: str, *names: str) -> str:
        place, version = self._places[feature]
        return f"{place}/{self._name}/{names[version - 1]}"

    def _read(self, feature: str, v1_name: str, v2_name: str) -> bytes:
        return read(self._path(feature, v1_name, v2_name))

    def _write(self, feature: str, v1_name: str, v2_name: str, value: object) -> None:
        write(self._path(feature, v1_name, v2_name), value)


def sweep(folders: list[str]) -> None:
    """Remove the places of a launcher that has ended or is ending, with all that is in them."""
    inner = [f"{folder}/{name}" for folder in folders for name in _children(folder)]
    for cgroup in inner:
        _kill_all(cgroup)
    for cgroup in inner + folders:
        _remove(cgroup)


def read(path: str) -> bytes:
    """The start of a small file."""
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 1 << 12)
    finally:
        os.close(file)


def write(path: str, value: object) -> None:
    """Set a control file."""
    file = os.open(path, os.O_WRONLY)
    try:
        os.write(file, str(value).encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(file)


def _field(text: bytes, name: bytes) -> int:
    words = text.split()
    return int(words[words.index(name) + 1])


def _children(folder: str) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(folder) if entry.is_dir()]
    except FileNotFoundError:
        return []


def _kill_all(cgroup: str) -> None:
    try:
        # Under v1, a frozen process can't even die.
        if os.path.exists(f"{cgroup}/freezer.state"):
            write(f"{cgroup}/freezer.state", "THAWED")
        with open(f"{cgroup}/cgroup.procs", "rb") as file:
            processes = [int(line) for line in file]
    except OSError:
        return  # Someone else has just removed it.
    for process in filter(None, processes):  # 0 stands for one in another PID namespace.
        try:
            os.kill(process, 9)
        except (ProcessLookupError, PermissionError):
            continue  # It ends with its PID 1.


def _remove(folder: str) -> None:
    deadline, pause = time.monotonic() + _PATIENCE, 50e-6
    while True:
        try:
            return os.rmdir(folder)
        except OSError as error:
            # A process that has just ended still counts for a moment. `gc` takes what stays.
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                return None
        time.sleep(pause)
        pause = min(2 * pause, 0.02)

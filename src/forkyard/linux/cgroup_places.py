"""Where a launcher may make cgroups: beneath its own, or beneath one that was delegated to it.

No cgroup that already exists is altered, except that a delegated one is told to pass its
controllers on.
"""

import errno
import os

from forkyard.linux.cgroups import Places, read, sweep, write

CONTROLLERS = ("memory", "pids", "cpu")
_BUILT_INTO_V2 = ("cpuacct", "freezer")
UNIFIED = ""
"""Stands for the v2 hierarchy where v1 ones are named by their controllers."""


def claim(delegated: str) -> Places:
    """Make this process's places, wherever it is allowed to."""
    own, name = own_cgroups(), f"{_prefix()}{os.getpid()}"
    places: Places = {}
    if delegated:
        _accept(delegated, own.get(UNIFIED, "/"))
    parent = delegated or own.get(UNIFIED)
    if parent and _make(parent, name) and _is_usable(folder := f"{parent}/{name}"):
        places = dict.fromkeys((*_BUILT_INTO_V2, *_pass_on(folder)), (folder, 2))
    for feature in (*CONTROLLERS, *_BUILT_INTO_V2):
        if feature not in places and feature in own and _make(own[feature], name):
            places[feature] = (f"{own[feature]}/{name}", 1)
    return places


def release(places: Places) -> None:
    """End whatever runs in these places, and remove them."""
    sweep(list({folder for folder, _ in places.values()}))


def collect(delegated: str) -> None:
    """Remove the places of launchers that were killed together with their callers."""
    prefix = _prefix()
    for parent in {*own_cgroups().values(), delegated}:
        names = os.listdir(parent) if os.access(parent, os.R_OK | os.W_OK) else []
        pids = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        sweep([f"{parent}/{prefix}{pid}" for pid in pids if not os.path.exists(f"/proc/{pid}/exe")])


def own_cgroups(process: object = "self") -> dict[str, str]:
    """The folder of a process's cgroup in each mounted hierarchy, by controller."""
    try:
        with open(f"/proc/{process}/cgroup", errors="surrogateescape") as file:
            rows = [line.rstrip("\n").split(":", 2) for line in file]
    except FileNotFoundError:
        return {}
    paths = {controller: path for _, names, path in rows for controller in names.split(",")}
    found = {}
    for controllers, root, mount_point in _mounts():
        for controller in paths.keys() & controllers:
            below = os.path.relpath(paths[controller], root)
            if not below.startswith("..") and not paths[controller].startswith("/.."):
                found[controller] = os.path.normpath(f"{mount_point}/{below}")
    return found


def _mounts() -> list[tuple[list[str], str, str]]:
    with open("/proc/self/mountinfo", errors="surrogateescape") as file:
        rows = [line.split() for line in file if " - cgroup" in line]
    return [([UNIFIED] if r[-3] == "cgroup2" else r[-1].split(","), r[3], r[4]) for r in rows]


def _prefix() -> str:
    # A process id means something only in its own namespace.
    return f"forkyard-{os.stat('/proc/self/ns/pid').st_ino}-"


def _accept(delegated: str, own: str) -> None:
    if not os.access(f"{delegated}/cgroup.subtree_control", os.W_OK):
        raise OSError(errno.EACCES, f"{delegated} is not a cgroup (v2) that you may write to")
    # The root, which alone has no type, is exempt.
    if os.path.exists(f"{delegated}/cgroup.type") and read(f"{delegated}/cgroup.procs"):
        raise OSError(errno.EBUSY, f"the processes in {delegated} must first move to a child of it")
    # To start a process there takes the right to move one out of their common ancestor.
    if not os.access(f"{os.path.commonpath([delegated, own])}/cgroup.procs", os.W_OK):
        raise OSError(errno.EACCES, f"only a process that runs beneath {delegated} may use it")
    _pass_on(delegated)


def _make(parent: str, name: str) -> bool:
    folder = f"{parent}/{name}"
    try:
        os.mkdir(folder)
    except FileExistsError:
        sweep([entry.path for entry in os.scandir(folder) if entry.is_dir()])
    except OSError:
        return False
    return True


def _is_usable(folder: str) -> bool:
    if read(f"{folder}/cgroup.type") == b"domain\n":
        return True
    os.rmdir(folder)
    return False


def _pass_on(folder: str) -> list[str]:
    """Give a v2 cgroup's children those of its controllers that limits need."""
    offered = read(f"{folder}/cgroup.controllers").decode().split()
    wanted = [controller for controller in CONTROLLERS if controller in offered]
    if wanted:
        write(f"{folder}/cgroup.subtree_control", " ".join(f"+{name}" for name in wanted))
    return wanted

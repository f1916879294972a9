"""Asks systemd for a cgroup of our own, which is the way to have one on most v2 hosts."""

import os
import time

from forkyard.linux.cgroup_places import CONTROLLERS, UNIFIED, own_cgroups
from forkyard.linux.cgroups import read, write

_PATIENCE = 2
_UNLIMITED = 2**64 - 1


def delegate(launcher: int) -> str:
    """Move a launcher into a new delegated scope, and return the scope's folder.

    Returns "" if that isn't needed or can't be done. systemd removes a scope once it is empty.
    """
    unit = f"forkyard-{launcher}.scope"
    try:
        own = _cgroup_to_leave()
        if not (own and _start(unit, launcher, own) and (scope := _await(unit, launcher))):
            return ""
        # A cgroup that passes controllers on can hold no process itself.
        os.mkdir(f"{scope}/launcher")
        write(f"{scope}/launcher/cgroup.procs", launcher)
        os.sched_setaffinity(launcher, os.sched_getaffinity(0))  # A move may widen it.
    except OSError:
        return ""
    return scope


def ceilings(cgroup: str) -> dict[str, int]:
    """The tightest limits on memory and CPU of a v2 cgroup and those above it, as unit properties.

    A scope lies outside the caller's cgroup, and must not be a way out of those limits.
    """
    memory = cpu = _UNLIMITED
    while os.path.exists(f"{cgroup}/cgroup.type"):
        if size := _limit(f"{cgroup}/memory.max"):
            memory = min(memory, size[0])
        if quota := _limit(f"{cgroup}/cpu.max"):
            cpu = min(cpu, quota[0] * 10**6 // quota[1])
        cgroup = os.path.dirname(cgroup)
    return {"MemoryMax": memory, "CPUQuotaPerSecUSec": cpu}


def _limit(path: str) -> list[int]:
    words = read(path).split() if os.path.exists(path) else []
    return [] if b"max" in words else [int(word) for word in words]


def _cgroup_to_leave() -> str:
    """Our v2 cgroup, if it can't give us controllers and systemd may."""
    if not os.path.isdir("/run/systemd/system") or not _shares_our_pids():
        return ""
    own = own_cgroups()
    if "memory" in own or UNIFIED not in own:
        return ""
    passed_on = read(f"{own[UNIFIED]}/cgroup.subtree_control").split()
    return "" if b"memory" in passed_on and os.access(own[UNIFIED], os.W_OK) else own[UNIFIED]


def _shares_our_pids() -> bool:
    """From another PID namespace, systemd would take the launcher's id for a stranger's."""
    if os.readlink("/proc/self") != str(os.getpid()):
        return False
    try:
        return read("/proc/1/comm") == b"systemd\n"
    except (FileNotFoundError, PermissionError):
        return True  # `hidepid` hides the host's first process, which is root's.


def _start(unit: str, launcher: int, own: str) -> bool:
    properties: list[tuple[object, ...]] = [
        ("PIDs", "au", 1, launcher),
        # Delegation also sets OOMPolicy=continue, which older versions refuse by name for a scope.
        ("DelegateControllers", "as", len(CONTROLLERS), *CONTROLLERS),
        ("CollectMode", "s", "inactive-or-failed"),
        ("TasksMax", "t", _UNLIMITED),
        *((name, "t", value) for name, value in ceilings(own).items()),
    ]
    manager = "org.freedesktop.systemd1"
    argv = ["busctl", "--user" if os.geteuid() else "--system", f"--timeout={_PATIENCE}", "call"]
    argv += [manager, "/org/freedesktop/systemd1", f"{manager}.Manager", "StartTransientUnit"]
    argv += ["ssa(sv)a(sa(sv))", unit, "fail", str(len(properties))]
    argv += [*(str(word) for each in properties for word in each), "0"]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    busctl = os.posix_spawnp(argv[0], argv, _bus_variables(own), file_actions=quiet)
    return os.waitpid(busctl, 0)[1] == 0


def _bus_variables(own: str) -> dict[str, str]:
    # tox and MCP clients drop the variables that name the bus. Outside the user's sessions we
    # don't guess it: that manager stops at their logout, and would end a service's sandboxes.
    if f"/user-{os.geteuid()}.slice/" in own:
        return {"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
    return dict(os.environ)


def _await(unit: str, launcher: int) -> str:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if (folder := own_cgroups(launcher).get(UNIFIED, "")).endswith(f"/{unit}"):
            return folder
        time.sleep(0.001)
    return ""

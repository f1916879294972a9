"""What this machine says of itself. Reading it changes nothing and works on any system."""

import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

_SYSCTLS = (
    "user.max_user_namespaces",
    "user.max_mnt_namespaces",
    "user.max_pid_namespaces",
    "user.max_net_namespaces",
    "user.max_ipc_namespaces",
    "user.max_uts_namespaces",
    "user.max_cgroup_namespaces",
    "kernel.unprivileged_userns_clone",
    "kernel.apparmor_restrict_unprivileged_userns",
)
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")
_CAP_SYS_ADMIN = 21


@dataclass(frozen=True)
class Facts:
    """The facts that decide whether a sandbox can start."""

    system: str
    machine: str
    kernel: str
    python: str
    """The interpreter's real path, which is what an AppArmor profile names."""
    privileged: bool
    """Whether this process has CAP_SYS_ADMIN."""
    sysctls: dict[str, int]
    """Those that this kernel has."""
    apparmor_profile: str
    seccomp_filtered: bool
    in_container: bool
    masked_proc: bool
    """Whether mounts hide parts of /proc."""
    home: Path
    file_system: str
    """The type of the one that holds the store."""
    writable: bool
    free_bytes: int
    programs: frozenset[str]


def read_facts(home: Path) -> Facts:
    """Look at this machine, and at the place where the store is or would be."""
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder)).resolve()
    mounts = _mounts()
    status = dict(re.findall(r"(?m)^(\w+):\s*(\S+)", _read("/proc/self/status")))
    return Facts(
        system=platform.system(),
        machine=platform.machine(),
        kernel=platform.release(),
        python=os.path.realpath(sys.executable),
        privileged=bool(int(status.get("CapEff", "0"), 16) >> _CAP_SYS_ADMIN & 1),
        sysctls=_sysctls(),
        apparmor_profile=_read("/proc/self/attr/apparmor/current"),
        seccomp_filtered=status.get("Seccomp") == "2",
        in_container=any(map(os.path.exists, _CONTAINER_MARKS))
        or not os.environ.keys().isdisjoint({"container", "KUBERNETES_SERVICE_HOST"}),
        masked_proc=any(map(_masks_proc, mounts)),
        home=home,
        file_system=next(filter(None, map(mounts.get, (existing, *existing.parents))), ""),
        writable=existing.is_dir() and os.access(existing, os.W_OK | os.X_OK),
        free_bytes=shutil.disk_usage(existing).free,
        programs=frozenset(filter(shutil.which, ("git", "git-lfs"))),
    )


def _sysctls() -> dict[str, int]:
    values = {name: _read(f"/proc/sys/{name.replace('.', '/')}") for name in _SYSCTLS}
    return {name: int(value) for name, value in values.items() if value.isdecimal()}


def _mounts() -> dict[Path, str]:
    """The type of the topmost mount at each mount point."""
    rows = (line.split(" ") for line in _read("/proc/self/mounts").split("\n") if line)
    return {Path(_unescape(row[1])): row[2] for row in rows}


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _masks_proc(mount_point: Path) -> bool:
    # The kernel keeps these folders empty for the purpose, so a mount there hides nothing.
    harmless = mount_point.name in ("binfmt_misc", "nfsd")
    return Path("/proc") in mount_point.parents and not harmless


def _read(path: str) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes()).strip()
    except OSError:
        return ""

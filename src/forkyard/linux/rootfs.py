"""A sandbox's file system: an overlay of layers, with its own /dev and /proc."""

import os
import stat

from forkyard.linux import MOUNT, SCRATCH, syscalls
from forkyard.linux.syscalls import MS_NODEV, MS_NOEXEC, MS_NOSUID

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_LINKS = {
    "/dev/ptmx": "pts/ptmx",
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}
_CPUS = "/sys/devices/system/cpu"

_HIDDEN = (
    *("kcore", "keys", "timer_list", "sched_debug", "latency_stats", "slabinfo", "vmallocinfo"),
    *("cmdline", "bootconfig", "kpagecgroup", "kpagecount", "kpageflags", "pagetypeinfo"),
)
_OF_PROCESSES = ("1", "self", "thread-self", "mounts", "net")

# Any folder would do to build on. This one is always there, and no one would ask to mount it.
_STAGE = "/proc/fs"

# With `index` and `metacopy` off, a layer holds whole files and can sit on any others.
_OVERLAY_OPTIONS = "userxattr,index=off,metacopy=off"


def prepare() -> dict[str, int]:
    """Enter a mount namespace, and make what every sandbox has. Returns mounts for `enter`."""
    syscalls.unshare(syscalls.CLONE_NEWNS)
    syscalls.mount("none", "/", syscalls.MS_REC | syscalls.MS_PRIVATE)
    proc = syscalls.detached_proc()
    syscalls.mount("tmpfs", _STAGE)
    os.chdir(_STAGE)
    os.mkdir("proc")
    syscalls.attach(proc, "proc")
    _protect_proc()
    _make_dev_and_sys()
    return {f"/{name}": syscalls.detached_copy(name) for name in ("dev", "sys", "proc")}


def enter(
    prepared: dict[str, int],
    layers_folder: str,
    layers: list[str],
    folder: str,
    mounts: list[tuple[str, str, str]],
    files: dict[str, tuple[bytes, int, int, int]],
) -> list[str]:
    """Make the layers (lowest first) this process's root, with changes going to `folder`/upper.

    `folder` and the layers are relative to `layers_folder`. `mounts` are (source, path inside,
    access). `files`, each with its mode, user and group, appear read-only without being written to
    any layer. Returns the paths that had to be made to mount them on.
    """
    # What comes from the host is picked up first and put down after the pivot, so that no link in
    # a layer is ever resolved on the host.
    os.chdir(layers_folder)
    trees = [
        (_pick_up(source, access, f"{folder}/{MOUNT}{number}"), inside)
        for number, (source, inside, access) in enumerate(mounts)
    ]
    mount_overlay(layers, folder)
    os.chdir(folder)
    syscalls.become_root_folder()
    made = [path for place in ("/dev", "/sys") for path in _attach(prepared[place], place)]
    trees += [(_hold(number, *files[inside]), inside) for number, inside in enumerate(files)]
    made += [path for tree, inside in trees for path in _attach(tree, inside)]
    # Last, so that its magic links can't redirect the mounts above.
    made += _attach(prepared["/proc"], "/proc")
    return [path for path in made if _is_in_layer(path)]


def limit_shared_memory(size: int) -> None:
    """Give /dev/shm a size of its own. What is in it belongs to no process that could be killed."""
    syscalls.mount("tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV, f"size={size}")


def _pick_up(source: str, access: str, place: str) -> int:
    if access == "layers":
        os.mkdir(place)
        syscalls.mount("overlay", place, MS_NODEV, f"lowerdir={source},{_OVERLAY_OPTIONS}")
        return syscalls.detached_copy(place)
    # The owner has resolved the path. A link in it now is one that a sandbox has made since.
    try:
        opened = syscalls.open_plainly(source, os.O_PATH, links=False)
    except OSError as error:
        raise OSError(error.errno, f"mount {source}: it is gone, or is now a link") from None
    try:
        if access != "throwaway":
            return syscalls.detached_copy(f"/proc/self/fd/{opened}", read_only=access == "ro")
        os.mkdir(place)
        mount_overlay([f"/proc/self/fd/{opened}"], place)
        return syscalls.detached_copy(place)
    finally:
        os.close(opened)


def mount_overlay(layers: list[str], folder: str) -> None:
    """Mount layers, lowest first, on a folder. Changes go to its "upper"."""
    if not os.access(f"{folder}/upper", os.F_OK):  # A fork has one already.
        os.mkdir(f"{folder}/upper")
    os.mkdir(f"{folder}/work")
    # Relative names keep the options within one page, and the host's paths out of /proc/mounts.
    paths = f"lowerdir={':'.join(reversed(layers))},upperdir={folder}/upper,workdir={folder}/work"
    # `volatile` spares a sync at unmount; layers are synced when sealed.
    syscalls.mount("overlay", folder, MS_NODEV, f"{paths},volatile,{_OVERLAY_OPTIONS}")


def _make_dev_and_sys() -> None:
    for path in ("dev", "sys"):
        os.mkdir(path)
        syscalls.mount("tmpfs", path, MS_NOSUID | MS_NODEV, "mode=755,size=1m")
    for path in ("dev/pts", "dev/shm", f".{SCRATCH}", "sys/devices", "sys/devices/system"):
        os.mkdir(path)
    for path, target in _LINKS.items():
        os.symlink(target, f".{path}")
    for path in _DEVICES:
        os.mknod(f".{path}")
        syscalls.bind(path, f".{path}")
    if os.access(_CPUS, os.F_OK):
        os.mkdir(f".{_CPUS}")
        syscalls.bind(_CPUS, f".{_CPUS}")
    # A read-only device can be written but not chmod-ed.
    syscalls.make_read_only_below("dev")
    syscalls.make_read_only_below("sys")
    syscalls.mount("tmpfs", "dev/shm", MS_NOSUID | MS_NODEV)
    syscalls.mount("tmpfs", f".{SCRATCH}", MS_NOSUID | MS_NODEV, "mode=755")
    syscalls.mount("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620,max=256")


def _hold(number: int, content: bytes, mode: int, user: int, group: int) -> int:
    path = f"{SCRATCH}/.lent{number}"
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, mode)
    if user or group:
        os.chown(path, user, group)
    return syscalls.detached_copy(path, read_only=True)


def _attach(tree: int, inside: str) -> list[str]:
    try:
        made = _make_mount_point(inside, folder=stat.S_ISDIR(os.fstat(tree).st_mode))
        syscalls.attach(tree, inside)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise OSError(error.errno, f"mount on {inside}: {reason}") from None
    return made


def _make_mount_point(path: str, *, folder: bool) -> list[str]:
    if os.access(path, os.F_OK):
        return []
    made = _make_mount_point(os.path.dirname(path), folder=True)
    os.mkdir(path) if folder else os.mknod(path, 0o644)
    return [*made, os.path.realpath(path) if _is_in_layer(path) else path]


def _is_in_layer(path: str) -> bool:
    return not path.startswith(("/dev/", "/sys/"))


def _protect_proc() -> None:
    """Make all that isn't a process's own read-only, and hide what tells too much of the host."""
    # When the caller is root, so is the sandbox's user. The kernel would let it write many of
    # these, and chmod any of them for the whole machine.
    for name in os.listdir("proc"):
        if name in _HIDDEN:
            syscalls.bind("/dev/null", f"proc/{name}")
        elif name not in _OF_PROCESSES:
            syscalls.bind(f"proc/{name}", f"proc/{name}")
    syscalls.make_read_only_below("proc")

"""From the facts of a machine to what may keep a sandbox from starting on it."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from forkyard.doctor.facts import Facts, read_facts
from forkyard.host import settings

_OLDEST_KERNEL = (5, 12)
_UNFIT_FILE_SYSTEMS = (
    r"overlay|nfs4?|cifs|smb3|9p|v9fs|virtiofs|vboxsf|fuse(blk|\..+)?|ecryptfs|aufs"
    r"|lustre|gpfs|beegfs|ceph|afs|vfat|exfat|ntfs3?|ramfs"
)
_APPARMOR_RESTRICTION = "kernel.apparmor_restrict_unprivileged_userns"
_MOVE_STORE = "Set FORKYARD_HOME to a folder of yours on a local ext4, XFS or Btrfs disk."


class Check(msgspec.Struct, frozen=True):
    """One finding, with its remedy unless all is well."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


def explain() -> Check | None:
    """The likeliest cause of a sandbox's failure to start here, if any is known."""
    return next(obstacles(read_facts(settings.home(settings.load()))), None)


def obstacles(facts: Facts) -> Iterator[Check]:
    """What may stop a sandbox, likeliest first. Only trying one shows whether it does."""
    if facts.system != "Linux":
        yield Check(
            "system",
            "failed",
            f"Sandboxes need Linux, and this is {facts.system.replace('Darwin', 'macOS')}.",
            "Run forkyard in a Linux virtual machine, such as Lima on macOS or WSL 2 on Windows.",
        )
        return
    for rule in (_system, _namespaces, _store, _apparmor, _container):
        for name, detail, remedy in rule(facts):
            yield Check(name, "failed", detail, remedy)


_Obstacles = Iterator[tuple[str, str, str]]


def _system(facts: Facts) -> _Obstacles:
    if facts.machine not in ("x86_64", "aarch64"):
        yield "system", f"{facts.machine} is not supported.", "Use an x86-64 or arm64 machine."
    if tuple(map(int, re.findall(r"\d+", facts.kernel)[:2])) < _OLDEST_KERNEL:
        yield (
            "system",
            f"Linux {facts.kernel} is too old: a sandbox's mounts need 5.12.",
            "Boot a newer kernel, or run forkyard in a virtual machine.",
        )


def _namespaces(facts: Facts) -> _Obstacles:
    if "user.max_user_namespaces" not in facts.sysctls:
        yield (
            "namespaces",
            "This kernel has no user namespaces.",
            "Boot one built with CONFIG_USER_NS=y, or run forkyard in a virtual machine.",
        )
    needed = {name: 65536 for name in facts.sysctls if name.startswith("user.max_")}
    if not facts.privileged:
        needed["kernel.unprivileged_userns_clone"] = 1
    for name, value in needed.items():
        if facts.sysctls.get(name) == 0:
            yield (
                "namespaces",
                f"Namespaces are turned off: {name} is 0.",
                f"Run `sudo sysctl -w {name}={value}`, and keep that setting in /etc/sysctl.d.",
            )


def _store(facts: Facts) -> _Obstacles:
    if re.fullmatch(_UNFIT_FILE_SYSTEMS, facts.file_system):
        in_image = facts.in_container and facts.file_system == "overlay"
        yield (
            "store",
            f"The store, {facts.home}, is on {facts.file_system}, "
            "which can't hold a sandbox's writable layer.",
            "Put it on a volume: `-v forkyard:/forkyard -e FORKYARD_HOME=/forkyard`."
            if in_image
            else _MOVE_STORE,
        )
    elif not facts.writable:
        yield "store", f"The store, {facts.home}, is not a folder you can write to.", _MOVE_STORE


def _apparmor(facts: Facts) -> _Obstacles:
    has_profile = facts.apparmor_profile not in ("", "unconfined")
    if not facts.sysctls.get(_APPARMOR_RESTRICTION) or facts.privileged or has_profile:
        return
    profile = f'abi <abi/4.0>, profile forkyard "{facts.python}" flags=(unconfined) {{userns,}}'
    yield (
        "apparmor",
        "AppArmor keeps programs without a profile from using user namespaces.",
        f"On the container's host, run `sudo sysctl -w {_APPARMOR_RESTRICTION}=0`."
        if facts.in_container
        else f"Give this Python one: `echo '{profile}' | sudo tee /etc/apparmor.d/forkyard"
        " && sudo apparmor_parser -r /etc/apparmor.d/forkyard`.",
    )


def _container(facts: Facts) -> _Obstacles:
    signs = {
        "seccomp": facts.seccomp_filtered and not facts.privileged and "a seccomp filter",
        "apparmor": facts.apparmor_profile.endswith("(enforce)") and "an AppArmor profile",
        "systempaths": facts.masked_proc and "a partly hidden /proc",
    }
    found = {option: sign for option, sign in signs.items() if sign}
    if not found:
        return
    causes = " and ".join(found.values())
    if facts.in_container:
        flags = " ".join(f"--security-opt {option}=unconfined" for option in found)
        yield "container", f"This container has {causes}.", f"Start it with `{flags}`."
    else:
        yield (
            "confinement",
            f"This process runs with {causes}.",
            "Run forkyard outside the service or sandbox that confines it.",
        )

"""Maps user and group ids into the launcher's namespace, as many as the caller has a right to."""

import os
import pwd
from typing import Literal

Mode = Literal["root", "subordinate", "single"]
"""Which ids exist inside: the host's own, the user's subordinate ones, or the user's alone."""

_NEEDED = 65535


def map_into(pid: int, *, single: bool) -> Mode:
    """Make the caller root in the process's user namespace, with a range of ids if there is one."""
    if not single and os.geteuid() == 0 and _map_own_ranges(pid):
        return "root"
    users = not single and _map_subordinate(pid, "uid", os.geteuid())
    groups = users and _map_subordinate(pid, "gid", os.getegid())
    if not users:
        _write(pid, "uid_map", f"0 {os.geteuid()} 1")
    if not groups:
        _write(pid, "setgroups", "deny")
        _write(pid, "gid_map", f"0 {os.getegid()} 1")
    return "subordinate" if groups else "single"


def _map_own_ranges(pid: int) -> bool:
    # Root in a rootless container may itself have one id only.
    ranges = {name: _rows(f"/proc/self/{name}", None) for name in ("uid_map", "gid_map")}
    if any(sum(int(count) for _, _, count in rows) < _NEEDED for rows in ranges.values()):
        return False
    for name, rows in ranges.items():
        _write(pid, name, "\n".join(f"{first} {first} {count}" for first, _, count in rows))
    return True


def _map_subordinate(pid: int, kind: str, own: int) -> bool:
    names = _own_names()
    for owner, first, count in _rows(f"/etc/sub{kind}", ":"):
        if owner in names and count.isdigit() and int(count) >= _NEEDED:
            import subprocess

            argv = [f"new{kind}map", str(pid), "0", str(own), "1", "1", first, count]
            try:
                return subprocess.run(argv, capture_output=True).returncode == 0
            except OSError:
                return False
    return False


def _own_names() -> set[str]:
    try:
        return {str(os.geteuid()), pwd.getpwuid(os.geteuid()).pw_name}
    except KeyError:
        return {str(os.geteuid())}


def _rows(path: str, separator: str | None) -> list[list[str]]:
    try:
        with open(path, errors="replace") as file:
            return [row for line in file if len(row := line.strip().split(separator)) == 3]
    except OSError:
        return []


def _write(pid: int, name: str, content: str) -> None:
    try:
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(content.encode())
    except OSError as error:
        raise OSError(error.errno, f"write {name}: {error.strerror}") from None

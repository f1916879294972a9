"""Copies a live writable layer for a fork. Takes the rights of the owners in it.

A small layer is copied whole. A large one is copied once, into a mirror that forks then share as
a lower layer. The mirror's manifest has a stamp for each file, so later forks copy only what has
changed since. (The layer itself can't be shared: its sandbox goes on writing to it.)
"""

import fcntl
import marshal
import os
import stat
import time

from forkyard.linux import syscalls
from forkyard.linux.copying import Target, copy_status
from forkyard.linux.trees import OPAQUE, Entry, Opened, is_opaque

LAYER, MANIFEST = "m", "manifest"
"""The names of a mirror's two parts."""

Manifest = dict[str, int | tuple[int, bool, bytes]]
"""By name: a stamp; or a folder's stamp, whether it is opaque, and its own manifest, marshalled
apart because marshal can't nest as deep as folders can."""

_Plan = dict[str, "bool | tuple[bool, _Plan]"]
"""By name: whether to copy or to delete; or whether a folder starts afresh, and its own plan."""

_WHITEOUT, _UNTRUSTED = -1, -2
_BYTES_PER_FILE = 32 * 2**10
"""Making a file takes about as long as copying this much."""
_CLOCK_TICK = 0.011
_CLOCK_REALTIME_COARSE = 5
_TMPFS = 0x01021994


def branch(upper: str, manifest: str | None, target: str, budget: int) -> bool:
    """Copy what changed since the manifest, unless that would cost more than `budget` bytes."""
    known = _load(manifest)
    with Opened(upper) as source:
        try:
            plan = _Planner(budget).plan(source, known)
        except _OverBudget:
            return False
        with Target(target) as root:
            _Copier(stamping=False).fill(root, plan, source, known)
    return True


def mirror(upper: str, manifest: str | None, folder: str) -> None:
    """Put what changed since the manifest in a new mirror."""
    known = _load(manifest)
    # On tmpfs, a write through a mapping that was first read from changes no time at all.
    copier = _Copier(stamping=syscalls.file_system(upper) != _TMPFS)
    time.sleep(_CLOCK_TICK)  # So that the latest writes are in the past; see `_lasting_stamp`.
    with Opened(upper) as source, Target(f"{folder}/{LAYER}") as root:
        copier.fill(root, _Planner(float("inf")).plan(source, known), source, known)
    with open(f"{folder}/{MANIFEST}", "wb") as file:
        file.write(marshal.dumps(known))


def _load(path: str | None) -> Manifest:
    if path is None:
        return {}
    with open(path, "rb") as file:
        manifest: Manifest = marshal.loads(file.read())
    return manifest


def _stamp(status: os.stat_result) -> int:
    # All whiteouts are one inode, whose time changes with each new one.
    return _WHITEOUT if stat.S_ISCHR(status.st_mode) else status.st_ino << 64 | status.st_ctime_ns


def _lasting_stamp(entry: Entry) -> int:
    """The entry's stamp, if any change from now on is sure to give it another."""
    status = entry.status
    # File times come from a clock that moves in ticks; some file systems keep whole seconds.
    rounding = 0 if status.st_ctime_ns % 10**9 else 10**9
    if status.st_ctime_ns + rounding >= time.clock_gettime_ns(_CLOCK_REALTIME_COARSE):
        return _UNTRUSTED
    return _UNTRUSTED if entry.kind == stat.S_IFREG and _has_writer(entry) else _stamp(status)


def _has_writer(entry: Entry) -> bool:
    """Whether a file is open or mapped for writing. A write to a dirty page changes no time."""
    with entry.open() as file:
        try:
            _lease(file, entry.status.st_uid)
        except OSError:
            return True
    return False


def _lease(file: int, owner: int) -> None:
    # The kernel refuses a read lease while there is a writer, and to all but the file's owner.
    if owner:
        os.seteuid(owner)
    try:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    finally:
        if owner:
            os.seteuid(0)
            syscalls.die_with_parent()  # A change of user cancels that.


class _OverBudget(Exception):
    pass


class _Planner:
    def __init__(self, budget: float) -> None:
        self._budget = budget

    def plan(self, folder: int, known: Manifest) -> _Plan:
        names = os.listdir(folder)
        plan: _Plan = dict.fromkeys(known.keys() - names, False)
        self._spend(len(plan) * _BYTES_PER_FILE)
        for name in names:
            try:
                status = os.lstat(name, dir_fd=folder)
                if stat.S_ISDIR(status.st_mode):
                    self._plan_folder(Entry(folder, name), known, plan)
                elif known.get(name) != _stamp(status):
                    plan[name] = True
                    self._spend(_BYTES_PER_FILE + status.st_blocks * 512)
            except FileNotFoundError:
                continue  # A running process removed it meanwhile.
        return plan

    def _plan_folder(self, entry: Entry, known: Manifest, plan: _Plan) -> None:
        before = known.get(entry.name)
        with entry.open() as folder:
            if isinstance(before, tuple) and (before[1] or not is_opaque(folder)):
                inner = self.plan(folder, marshal.loads(before[2]))
                if not inner and before[0] == _stamp(entry.status):
                    return
                plan[entry.name] = (False, inner)
            else:
                plan[entry.name] = (True, self.plan(folder, {}))
        self._spend(_BYTES_PER_FILE)

    def _spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise _OverBudget


class _Copier:
    """Makes a layer by a plan, and brings the manifest up to date."""

    def __init__(self, *, stamping: bool) -> None:
        self._stamping = stamping

    def fill(self, target: Target, plan: _Plan, source: int, known: Manifest) -> None:
        for name, action in plan.items():
            try:
                if action is False:
                    target.delete(name)
                    del known[name]
                elif action is True:
                    self._add_file(target, Entry(source, name), known)
                else:
                    self._add_folder(target, Entry(source, name), known, *action)
            except FileNotFoundError:
                continue  # A running process removed it meanwhile.
        copy_status(source, target.fd)

    def _add_file(self, target: Target, entry: Entry, known: Manifest) -> None:
        if entry.kind != stat.S_IFDIR:
            stamp = self._stamp(entry)  # Before the copy, so that a write meanwhile shows later.
            target.add(entry)
            known[entry.name] = stamp

    def _add_folder(
        self, target: Target, entry: Entry, known: Manifest, afresh: bool, plan: _Plan
    ) -> None:
        if entry.kind != stat.S_IFDIR:
            return
        with entry.open() as source, Target(entry.name, target) as folder:
            before, stamp = known.get(entry.name), self._stamp(entry)
            if isinstance(before, tuple) and not afresh:
                opaque, entries = before[1], marshal.loads(before[2])
            else:
                opaque, entries = is_opaque(source), {}
            if afresh and opaque:
                os.setxattr(folder.fd, OPAQUE, b"y")
            self.fill(folder, plan, source, entries)
            known[entry.name] = (stamp, opaque, marshal.dumps(entries))

    def _stamp(self, entry: Entry) -> int:
        return _lasting_stamp(entry) if self._stamping else _UNTRUSTED

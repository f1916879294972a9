"""The launcher: a small process that clones each sandbox's PID 1.

The caller may have threads and gigabytes, which make forking it slow and unsafe. The launcher has
neither, imports almost nothing, and holds none of the caller's variables or descriptors. It is
root in a user namespace of its own, so it also does the work on layers that needs every owner's
rights. It exits when the caller does, and takes its children and their cgroups with it.
"""

import _socket
import fcntl
import gc
import marshal
import os
import resource
import select
import sys

from forkyard.linux import cgroup_places, init, seccomp, syscalls, wire
from forkyard.linux.cgroups import Cgroup, Places

_NAMESPACES = (
    syscalls.CLONE_NEWUSER | syscalls.CLONE_NEWPID | syscalls.CLONE_NEWIPC | syscalls.CLONE_NEWUTS
)
_KEPT_LOADED = ("forkyard.linux.branching", "forkyard.linux.nesting", "forkyard.linux.usage")
"""Jobs that can't wait for an import each time, and whose modules are small."""
_SPARE_DELAY_MS = 3
_DESCRIPTORS = 16384
_FEW_DESCRIPTORS = 64
"""More than the launcher itself ever has open."""


def main() -> None:
    """Serve the control socket, which is standard input."""
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    control = wire.Socket(fileno=fcntl.fcntl(0, fcntl.F_DUPFD_CLOEXEC, 3))
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    os.chdir("/")
    os.umask(0o022)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, _DESCRIPTORS), most))
    syscalls.set_title("forkyard")
    syscalls.block_signals(True)
    syscalls.ignore_signal(syscalls.SIGCHLD, True)  # The kernel reaps children for us.
    gc.disable()  # A collection in a clone would touch, and so copy, every shared page.
    launcher = _Launcher(control)
    try:
        launcher.serve()
    finally:
        cgroup_places.release(launcher.places)
        os._exit(0)


class _Init:
    """A PID 1 that waits to be given its root."""

    def __init__(self, control: int, pidfd: int, cgroup: str) -> None:
        self.fds = (control, pidfd)
        self.cgroup = cgroup

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)


class _Launcher:
    def __init__(self, control: wire.Socket) -> None:
        self.places: Places = {}
        self._control = control
        self._maps: dict[str, bytes] = {}
        self._seccomp = b""
        self._spare: _Init | None = None
        self._cloned = 0
        self._mounts = os.open("/proc/self/mounts", os.O_RDONLY)
        self._news = select.poll()
        self._news.register(control.fileno(), select.POLLIN)
        self._news.register(self._mounts, select.POLLPRI)

    def serve(self) -> None:
        while True:
            # A caller that came twice will come again, and namespaces are slow to make. The pause
            # keeps that from competing with the start that is under way.
            wants_spare = self._spare is None and self._cloned >= 2
            news = dict(self._news.poll(_SPARE_DELAY_MS if wants_spare else None))
            if self._mounts in news:
                self._drop_spare()  # Its copy of the host's mounts is out of date.
            if not news:
                self._prepare_spare()
            elif self._control.fileno() in news:
                try:
                    self._answer()
                except EOFError:
                    return

    def _answer(self) -> None:
        channel, name, arguments, fds = wire.accept(self._control)
        try:
            if name:
                wire.handler(self, name)(channel, *arguments, *fds)
        except OSError as error:
            wire.refuse(channel, error)
        channel.close()
        for fd in fds:
            os.close(fd)

    def on_unshare(self, channel: wire.Socket) -> None:
        """Enter a user namespace, whose ids the caller then maps."""
        syscalls.unshare(syscalls.CLONE_NEWUSER)
        wire.reply(channel)

    def on_mapped(self, channel: wire.Socket, single: bool) -> None:
        """Get ready to give each sandbox the ids that this process now has."""
        for name in ("uid_map", "gid_map"):
            with open(f"/proc/self/{name}", "rb") as file:
                rows = [line.split() for line in file]
            self._maps[name] = b"".join(b"%s %s %s\n" % (id, id, count) for id, _, count in rows)
        self._seccomp = seccomp.build(fake_chown=single)
        wire.reply(channel)

    def on_cgroups(self, channel: wire.Socket, delegated: str) -> None:
        """Make the places for the sandboxes' cgroups, and tell where they are."""
        self.places = cgroup_places.claim(delegated)
        wire.reply(channel, data=marshal.dumps(self.places))

    def on_sandbox(self, channel: wire.Socket, own_network: bool) -> None:
        """Hand out a PID 1: its control socket, its pidfd and the name of its cgroup."""
        if own_network and self._spare:
            given, self._spare = self._spare, None
        else:
            given = self._clone(own_network)
        wire.reply(channel, data=given.cgroup.encode(), fds=given.fds)
        given.close()

    def on_settle(self, channel: wire.Socket) -> None:
        """Reply, which shows that the descriptors of earlier requests have been closed."""
        wire.reply(channel)

    def on_job(
        self,
        channel: wire.Socket,
        module: str,
        function: str,
        arguments: tuple[object, ...],
        *fds: int,
    ) -> None:
        """Call a function in a child process, and reply with its result."""
        if module in _KEPT_LOADED:
            __import__(module)
        if os.fork():
            return
        try:
            _leave_launcher(keep=(channel.fileno(), *fds))
            gc.freeze()
            gc.enable()
            sys.setrecursionlimit(20_000)  # Enough for the deepest folder that a path can name.
            __import__(module)
            with _WhileWanted(channel):
                value = getattr(sys.modules[module], function)(*fds, *arguments)
            _close_all_but((channel.fileno(),))
            wire.reply(channel, data=marshal.dumps(value))
        except OSError as error:
            wire.refuse(channel, error)
        except Exception as error:  # noqa: BLE001 (the caller raises it again)
            wire.refuse(channel, OSError(f"{type(error).__name__}: {error}"))
        finally:
            os._exit(0)

    def _prepare_spare(self) -> None:
        try:
            self._spare = self._clone(own_network=True)
        except OSError:
            self._cloned = 0  # The next request will meet the same error, and report it.

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.close()
            Cgroup(self.places, spare.cgroup).remove()

    def _clone(self, own_network: bool) -> _Init:
        self._cloned += 1
        name = os.urandom(6).hex()
        cgroup, unified = Cgroup(self.places, name), None
        ours, theirs = _socket.socketpair()
        try:
            unified = cgroup.create()
            network = syscalls.CLONE_NEWNET if own_network else 0
            pid, pidfd = syscalls.clone(_NAMESPACES | network, unified)
            if pid == 0:
                self._become_init(theirs, cgroup, own_network)
            self._map_ids(pid)
            ours.send(b"!")
            return _Init(ours.detach(), pidfd, name)
        except OSError:
            ours.close()
            cgroup.remove()
            raise
        finally:
            theirs.close()
            if unified is not None:
                os.close(unified)

    def _map_ids(self, pid: int) -> None:
        for name, content in self._maps.items():
            file = os.open(f"/proc/{pid}/{name}", os.O_WRONLY)
            try:
                os.write(file, content)
            finally:
                os.close(file)

    def _become_init(self, control: wire.Socket, cgroup: Cgroup, own_network: bool) -> None:
        try:
            _leave_launcher(keep=(control.fileno(),))
            cgroup.join()
            control.recv(1)  # It can make no file until its ids are mapped.
            init.main(control, own_network=own_network, filter_program=self._seccomp)
        finally:
            os._exit(0)


class _WhileWanted:
    """In this block, the kernel kills the process if the caller shuts its end of the channel."""

    def __init__(self, channel: wire.Socket) -> None:
        self._channel = channel

    def __enter__(self) -> None:
        fcntl.fcntl(self._channel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._channel, fcntl.F_SETSIG, syscalls.SIGKILL)
        fcntl.fcntl(self._channel, fcntl.F_SETFL, os.O_ASYNC)
        if wire.answered(self._channel):
            os._exit(0)

    def __exit__(self, *_: object) -> None:
        fcntl.fcntl(self._channel, fcntl.F_SETFL, 0)


def _leave_launcher(keep: tuple[int, ...]) -> None:
    syscalls.die_with_parent()
    syscalls.ignore_signal(syscalls.SIGCHLD, False)
    _close_all_but(keep)


def _close_all_but(keep: tuple[int, ...]) -> None:
    first = 3
    for kept in (*sorted(keep), _FEW_DESCRIPTORS):
        os.closerange(first, kept)
        first = kept + 1

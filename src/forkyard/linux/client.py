"""The caller's side of the launcher."""

import _socket
import atexit
import contextlib
import errno
import marshal
import os
import resource
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any

from forkyard.errors import ForkyardError, HostError
from forkyard.linux import cgroup_places, ids, systemd, wire
from forkyard.linux.cgroups import Cgroup, Places

_BOOT = "import sys; sys.path.append(sys.argv[1]); from forkyard.linux.launcher import main; main()"


class SandboxUnavailable(HostError):
    """This machine refused one of the steps that make a sandbox."""

    @classmethod
    def because(cls, reason: object) -> ForkyardError:
        """The error for a refused step."""
        reason = getattr(reason, "strerror", None) or str(reason) or "its launcher ended"
        return cls(f"Can't start a sandbox ({reason}).", "Run `forkyard doctor` for the remedy.")


class Launcher:
    """One launcher process. It boots in the background until `set_up`, which comes first."""

    id_mode: ids.Mode

    def __init__(self) -> None:
        if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
            raise SandboxUnavailable.because("that needs Linux on x86-64 or arm64")
        self.cgroups: Places = {}
        self.control, theirs = _socket.socketpair()
        packages = os.path.abspath(f"{__file__}/../../..")
        self._view = _read_only_view()
        view = "" if self._view is None else f"/proc/self/fd/{self._view}"
        self._pid = os.posix_spawn(
            view + os.path.realpath(sys.executable),
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, packages],
            # An interpreter with a shared libpython may need this one variable to start.
            {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)],
            setpgroup=0,  # Out of reach of the terminal's Ctrl-C.
        )
        theirs.close()

    def set_up(self, *, single: bool, cgroup: str) -> None:
        """Give the launcher its cgroups and its user namespace. `cgroup` is that setting."""
        try:
            if cgroup != "none":
                self._claim_cgroups(systemd.delegate(self._pid) if cgroup == "auto" else cgroup)
            self._ask("unshare")
            self.id_mode = ids.map_into(self._pid, single=single)
            self._ask("mapped", self.id_mode == "single")
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise SandboxUnavailable.because(error) from error
            raise
        self._drop_view()

    def new_init(self, *, own_network: bool) -> tuple[wire.Socket, int, Cgroup]:
        """The control socket, pidfd and cgroup of a new PID 1."""
        try:
            _, name, fds = self._ask("sandbox", own_network)
        except OSError as error:
            if error.errno == errno.EMFILE:
                raise
            raise SandboxUnavailable.because(error) from error
        _keep_descriptors_ahead_of(fds[1])
        return wire.Socket(fileno=fds[0]), fds[1], Cgroup(self.cgroups, name.decode())

    def as_owner(self, function: str, *arguments: object, fds: Sequence[int] = ()) -> Any:
        """Call "module.function" of this package with the rights of every id in the layers.

        Its copies of `fds` are its first arguments. The others, and the result, are plain data.
        An exception comes back as an OSError.
        """
        module, _, name = f"forkyard.linux.{function}".rpartition(".")
        value = marshal.loads(self._ask("job", module, name, arguments, fds=fds)[1])
        if fds:
            self._ask("settle")  # A program can't start while anyone has it open for writing.
        return value

    def running(self) -> bool:
        """Whether the process is still there. It writes nothing on its control socket but EOF."""
        return not wire.answered(self.control)

    def close(self) -> None:
        """End the launcher, and with it every sandbox that it started."""
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            if self.running():
                os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self.control.close()
        self._drop_view()
        cgroup_places.release(self.cgroups)

    def _claim_cgroups(self, delegated: str) -> None:
        try:
            self.cgroups = marshal.loads(self._ask("cgroups", delegated)[1])
        except OSError as error:
            if error.errno == errno.ESRCH:
                raise
            raise HostError(
                f"Can't make cgroups: {error.strerror}.",
                "Set FORKYARD_CGROUP to a cgroup that is delegated to you, or to none.",
            ) from error

    def _drop_view(self) -> None:
        view, self._view = self._view, None
        if view is not None:
            os.close(view)

    def _ask(
        self, name: str, *arguments: object, fds: Sequence[int] = ()
    ) -> tuple[int, bytes, list[int]]:
        try:
            channel = wire.request(self.control, name, *arguments, fds=fds)
            _await_reply(channel)
            return wire.result(channel, sys.maxsize)
        except (EOFError, ConnectionError) as error:
            raise OSError(errno.ESRCH, "forkyard's launcher has ended") from error


def _await_reply(channel: wire.Socket) -> None:
    """If this is interrupted, it stops the job first: the caller will go on to delete its files."""
    try:
        channel.recv(1, _socket.MSG_PEEK)
    except BaseException:
        with contextlib.closing(channel), contextlib.suppress(OSError):
            channel.shutdown(_socket.SHUT_WR)
            channel.recv(1)
        raise


def _keep_descriptors_ahead_of(latest: int) -> None:
    """A thousand sandboxes need more than the usual 1,024, which a process may raise by itself."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed < min(2 * latest, ceiling):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * latest, ceiling), ceiling))


def _read_only_view() -> int | None:
    """For root, a read-only copy of the host's mounts, from which to start the launcher.

    A command that a sandbox starts as /proc/self/exe gets hold of the launcher's interpreter. On a
    writable mount, root inside could then make that file setuid.
    """
    if os.geteuid() != 0:
        return None
    from forkyard.linux import syscalls

    try:
        return syscalls.detached_copy("/", read_only=True)
    except OSError:
        return None  # Root in a container may not mount.


# By how it was set up; None for one that has not been yet.
_launchers: dict[tuple[bool, str] | None, Launcher] = {}
_lock = threading.RLock()  # A sandbox that is collected as garbage closes in whatever thread.


def prestart() -> None:
    """Let a launcher boot now, for `shared` to take later."""
    with _lock, contextlib.suppress(SandboxUnavailable):
        if not _launchers:
            _launchers[None] = Launcher()


def shared(*, single_id: bool, cgroup: str) -> Launcher:
    """This process's launcher, started if need be."""
    key = (single_id, cgroup)
    with _lock:
        if key in _launchers and not _launchers[key].running():
            _launchers.pop(key).close()
        if key not in _launchers:
            launcher = _launchers.pop(None, None) or Launcher()
            launcher.set_up(single=single_id, cgroup=cgroup)
            _launchers[key] = launcher
        return _launchers[key]


@atexit.register
def _close_all() -> None:
    while _launchers:
        _launchers.popitem()[1].close()


def _forget_all() -> None:
    """In a forked child: let go of the parent's launchers, so that they end with the parent."""
    global _lock
    _lock = threading.RLock()
    while _launchers:
        _launchers.popitem()[1].control.close()


os.register_at_fork(after_in_child=_forget_all)

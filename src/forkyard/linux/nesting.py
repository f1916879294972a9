"""Runs a command as another user in a sandbox that has only one id.

The command gets a user namespace in which that one id has the number asked for. Nothing under the
seccomp filter can make a namespace, PID 1 included. So a child of the launcher enters the sandbox,
makes it, takes on all that binds PID 1, and leaves a process there for PID 1 to adopt.
"""

from __future__ import annotations

import errno
import os

from forkyard.linux import commands, init, seccomp, syscalls
from forkyard.linux.cgroups import Cgroup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_Command = tuple[list[str], dict[str, str], str, int, list[int]]


def enter(gate: int, *arguments: Any) -> int:
    """Leave a process that runs a command once a byte comes through the gate. Returns its id.

    The other arguments are descriptors for PID 1's namespaces and for the command's streams, then
    the command, the cgroup's address, and the limits that PID 1 took on.
    """
    *fds, command, cgroup, limits = arguments
    namespaces, streams = fds[: len(init.NAMESPACES)], fds[len(init.NAMESPACES) :]
    *_, tag, (user, group, *_) = command
    program = seccomp.build(fake_chown=True)
    Cgroup(*cgroup).move_in()
    init.lower_limits(limits)  # A new user namespace keeps its maker's limit on processes.
    commands.take_tag(tag)
    _nest(namespaces, user, group)
    syscalls.bound_capabilities(init.CAPABILITIES)
    init.give_up_privileges(program)
    # Only children land among the sandbox's processes, and by now they have nothing to give away.
    if pid := _orphan():
        return pid
    try:
        if limits.get("cores"):
            os.sched_setaffinity(0, os.sched_getaffinity(1))
            syscalls.set_seccomp(seccomp.pinning())
        if os.read(gate, 1):
            _execute(command, streams)
    finally:
        os._exit(126)


def _nest(namespaces: list[int], user: int, group: int) -> None:
    own = os.open("/proc/self", os.O_DIRECTORY)  # The sandbox's /proc won't list this process.
    _write(own, "oom_score_adj", "1000")
    for kind, namespace in zip(init.NAMESPACES, namespaces, strict=True):
        # The host's network, if the sandbox has that, is ours already and can't be joined.
        if not os.path.samestat(os.stat(f"ns/{kind}", dir_fd=own), os.fstat(namespace)):
            syscalls.join(namespace, 0)
    syscalls.unshare(syscalls.CLONE_NEWUSER)
    _write(own, "uid_map", f"{user} 0 1")
    _write(own, "gid_map", f"{group} 0 1")
    os.close(own)


def _write(folder: int, name: str, content: str) -> None:
    file = os.open(name, os.O_WRONLY, dir_fd=folder)
    try:
        os.write(file, content.encode())
    finally:
        os.close(file)


def _orphan() -> int:
    """Like `os.fork`, but the new process falls to PID 1, and its id is the one inside."""
    heard, told = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    if (parent := os.fork()) == 0:
        try:
            if (pid := os.fork()) == 0:
                return 0
            os.write(told, b"%d" % pid)
        except OSError:
            os._exit(1)
        os._exit(0)
    # It is within reach of the sandbox's signals, which must not keep the caller waiting.
    status = os.waitpid(parent, os.WUNTRACED)[1]
    if os.WIFSTOPPED(status):
        os.kill(parent, syscalls.SIGKILL)
        os.waitpid(parent, 0)
    if status:
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
    return int(os.read(heard, 16))


def _execute(command: _Command, streams: list[int]) -> None:
    argv, variables, directory, *_ = command
    try:
        program = commands.locate(argv[0], variables, directory)
    except OSError as error:
        os.write(streams[-1], os.fsencode(f"{error.strerror}\n"))
        os._exit(127 if error.errno == errno.ENOENT else 126)
    commands.execute(program, argv, variables, [], streams)

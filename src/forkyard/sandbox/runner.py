"""The ways to run a command in a sandbox."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from forkyard.errors import InputError
from forkyard.linux import SCRATCH, wire
from forkyard.sandbox import files, pipes
from forkyard.sandbox.connection import Command, Connection
from forkyard.sandbox.inputs import check_text, check_timeout, checked_variables
from forkyard.sandbox.process import Execution, Exit, Listener, Result, Stream
from forkyard.sandbox.shell import BASH, Shell, State
from forkyard.sandbox.warden import Warden, Watch

Argv = Sequence[str]

_LONGEST_ARGUMENT = 128 * 2**10


class Runner:
    """Commands start in the shell's directory, with its exported variables."""

    def __init__(self, connection: Connection, warden: Warden, state: State) -> None:
        self.connection = connection
        self.warden = warden
        self._spawn = partial(_spawn, connection, warden)
        self.shell = Shell(connection, self._spawn, state)
        self._may_lack_bash = False
        self.user: str | None = None
        """Who runs the commands that name no user, other than the shell's. None is the shell's."""

    def become(self, user: str) -> None:
        """Have an image's user run the shell and all else. Call it before any command."""
        from forkyard.sandbox.users import look_up

        ids, own = look_up(self.connection, user or "0", unlisted_group="0")
        self.shell.ids, state = ids if any(ids[:2]) else [], self.shell.state
        self.shell.state = state._replace(variables={"HOME": own["HOME"]} | state.variables)
        self._may_lack_bash = True

    @property
    def interpreter(self) -> str:
        """bash, or sh in an image that has no bash."""
        if self._may_lack_bash:
            try:
                os.close(self.connection.open(BASH, os.O_RDONLY))
            except OSError:
                return "/bin/sh"
            self._may_lack_bash = False
        return BASH

    @property
    def variables(self) -> Mapping[str, str]:
        """What the next command's variables will be."""
        return self.shell.state.variables

    def resolve(self, path: str) -> str:
        """A path inside, made absolute."""
        check_text(path)
        path = os.fsdecode(path)
        if path.partition("/")[0] == "~":
            path = self.variables.get("HOME", "/root") + path[1:]
        return posixpath.join(self.shell.state.directory, path)

    def command(
        self,
        command: str | Argv,
        *,
        variables: Mapping[str, str] | None = None,
        directory: str | None = None,
        user: str | None = None,
    ) -> Command:
        """A list, or a string for a bash of its own, checked and ready to start."""
        if not isinstance(command, Sequence) or isinstance(command, bytes):
            raise InputError(f"A command is a string or a list, not {type(command).__name__}.")
        argv = self._through_bash(command) if isinstance(command, str) else command
        check_text(*argv)
        argv = [os.fsdecode(argument) for argument in argv]
        if not argv or not argv[0]:
            raise InputError("The command is empty.")
        user = self.user if user is None else user
        ids, users_own = (self.shell.ids, {}) if user is None else self._user(str(user))
        variables = self.shell.state.variables | users_own | checked_variables(variables)
        return Command(argv, variables, self.resolve(directory or ""), ids)

    def run(
        self,
        command: str | Argv | Command,
        *,
        timeout: float | None = None,
        stdin: bytes = b"",
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
    ) -> Result:
        """Run a string in the shell, or a program as it is."""
        check_timeout(timeout)
        if isinstance(command, str) and self.interpreter != BASH:
            command = self.command(command)
        if not isinstance(command, str):
            execution = self.start(command, stdin=stdin, on_stdout=on_stdout, on_stderr=on_stderr)
            return execution.finish(timeout)
        check_text(command)
        with self.shell.turn():
            tag, watch = self.connection.new_tag(), Watch(self.warden)
            ending, streams = self.shell.start(command, tag, stdin, (on_stdout, on_stderr))
            return Execution(self.connection, tag, ending, streams, watch).finish(timeout)

    def start(
        self,
        command: Argv | Command,
        *,
        stdin: bytes | int = b"",
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
    ) -> Execution:
        """Start a program. `stdin` is its input, or a pipe to read it from."""
        if not isinstance(command, Command):
            command = self.command(command)
        with ExitStack() as theirs, ExitStack() as ours:
            source = stdin if isinstance(stdin, int) else pipes.holding(stdin, theirs)
            stdout, stdout_end = pipes.pipe(ours, theirs)
            stderr, stderr_end = pipes.pipe(ours, theirs)
            streams = Stream(stdout, on_stdout), Stream(stderr, on_stderr)
            execution = self.spawn(command, [source, stdout_end, stderr_end], streams)
            ours.pop_all()
        return execution

    def terminal(self, stack: ExitStack) -> tuple[int, int]:
        """The near and the far end of a new terminal. They close with the stack."""
        _, (near, far) = self.connection.call("terminal")
        stack.callback(os.close, near)
        stack.callback(os.close, far)
        return near, far

    def start_on(self, near: int, far: int, command: Command, listener: Listener) -> Execution:
        """Start a program on a terminal. All that it shows counts as stdout."""
        with ExitStack() as stack:
            stack.callback(os.close, screen := os.dup(near))
            execution = self.spawn(command, [far], (Stream(screen, listener), Stream(-1, None)))
            stack.pop_all()
        return execution

    def spawn(
        self, command: Command, fds: Sequence[int], streams: tuple[Stream, Stream]
    ) -> Execution:
        """Start a program on three descriptors or one terminal, whose other ends `streams` read."""
        tag, watch = self.connection.new_tag(), Watch(self.warden)
        return Execution(self.connection, tag, Exit(self._spawn(command, tag, fds)), streams, watch)

    def _through_bash(self, script: str) -> Argv:
        check_text(script)
        if len(content := os.fsencode(script)) < _LONGEST_ARGUMENT:
            return [self.interpreter, "-c", script]
        path = f"{SCRATCH}/.{self.connection.new_tag()}.script"
        files.write(self.connection, path, content)
        return [self.interpreter, path]

    def _user(self, name: str) -> tuple[list[int], dict[str, str]]:
        from forkyard.sandbox.users import look_up

        ids, variables = look_up(self.connection, name)
        return ids if any(ids[:2]) else [], variables


def _spawn(
    connection: Connection, warden: Warden, command: Command, tag: int, fds: Sequence[int]
) -> wire.Socket:
    if command.ids and connection.launcher.id_mode == "single":
        from forkyard.sandbox import nested

        return nested.spawn(connection, command, tag, fds, warden.for_init)
    return connection.spawn(command, tag, fds)

"""`forkyard.Sandbox`."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from forkyard.api import options
from forkyard.api.failures import explained
from forkyard.errors import InputError
from forkyard.images import environments
from forkyard.network.choice import NetworkChoice
from forkyard.sandbox import files, limits, sandbox
from forkyard.sandbox.inputs import Mount, as_bytes, check_text
from forkyard.sandbox.limits import Limit, Usage
from forkyard.sandbox.process import Listener, Result
from forkyard.sandbox.writable import Change
from forkyard.store.store import Store

if TYPE_CHECKING:
    from forkyard.network.log import Request
    from forkyard.sandbox.background import Process
    from forkyard.tasks.task import Task

HostPath = str | os.PathLike[str]


class Sandbox:
    """A running environment, with its own root, processes and loopback.

    It sees none of the host's files or variables but the `mounts` and `variables` given, and no
    network unless asked. Its changes are discarded when it closes. Threads may share it. It
    belongs to the process that made it, and ends with that process at the latest.

    Given a `Task`, it is what an attempt at that may see, and is built if need be.

    `network` is "none", "host", a list of the hosts that it may reach through a proxy, or a
    `Network` to join under its `hostname`.

    `memory` and `disk` are bytes, or text such as "2G"; `lifetime` is seconds. A limit that can't
    be enforced here raises HostError.

    A command that fails is a result. Only a failure of forkyard or the host raises, and always a
    ForkyardError, except that the calls on files raise the usual OSErrors.
    """

    _box: sandbox.Sandbox
    _changing: "threading.RLock"

    def __init__(
        self,
        environment: "str | Task" = "base",
        *,
        network: NetworkChoice = "none",
        hostname: str | None = None,
        variables: Mapping[str, str] | None = None,
        mounts: Sequence[Mount] = (),
        memory: int | str | None = None,
        processes: int | None = None,
        cpus: float | None = None,
        disk: int | str | None = None,
        lifetime: float | None = None,
        gpus: str | Sequence[int] | None = None,
        services: bool = True,
    ) -> None:
        asked = limits.checked(memory, processes, cpus, disk, lifetime)
        with explained():
            store = Store.open()
            if isinstance(environment, str):
                found = environments.resolve(store, environment).environment
            else:
                from forkyard.api import episodes

                if episodes.has_services(environment):
                    given = hostname, variables, mounts, *asked, gpus, network != "none"
                    self._adopt(*episodes.compose(store, environment, is_plain=not any(given)))
                    return
                found, asked = episodes.setting(store, environment, asked)
            lent = options.gather(
                found,
                network=network,
                hostname=hostname,
                variables=variables,
                mounts=mounts,
                limits=asked,
                gpus=gpus,
                services=services,
            )
            self._adopt(sandbox.Sandbox(store, found, lent))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "A sandbox can't be copied or sent to another process.",
            "Use fork(); or snapshot it, and start the snapshot there.",
        )

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        stdin: bytes | str | None = None,
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
        directory: str | None = None,
        variables: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> Result:
        """Run a command and wait for it. Jobs that it leaves in the background live on.

        A string goes to one bash, which keeps its directory, variables and functions; strings
        queue. A list runs without a shell, in the shell's directory and with its exported
        variables; lists may run at the same time. So does a string that is given a `directory`,
        `variables` or a `user`, in a bash of its own.

        The listeners hear output as it comes, as bytes. After `timeout` seconds the command and all
        that it started are killed, and the output so far is kept.
        """
        box = self._box
        with explained():
            plain = (directory, variables, user) == (None, None, None)
            return box.run(
                command
                if plain
                else box.command(command, variables=variables, directory=directory, user=user),
                timeout=timeout,
                stdin=b"" if stdin is None else as_bytes(stdin),
                on_stdout=on_stdout,
                on_stderr=on_stderr,
            )

    def start(
        self,
        command: str | Sequence[str],
        *,
        terminal: bool = False,
        timeout: float | None = None,
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
        directory: str | None = None,
        variables: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> "Process":
        """Start a command in the background, with its input open. A string gets a bash of its own.

        On a `terminal`, all output counts as stdout. The listeners are called in another thread.
        """
        from forkyard.sandbox.background import Process

        box = self._box
        with explained():
            return Process(
                box,
                box.command(command, directory=directory, variables=variables, user=user),
                terminal=terminal,
                timeout=timeout,
                on_stdout=on_stdout,
                on_stderr=on_stderr,
            )

    def serve(
        self,
        name: str,
        command: str,
        *,
        ready: int | str | None = None,
        timeout: float = 60,
        user: str | None = None,
    ) -> None:
        """Start a service that forks and snapshots will start too, and wait until it is ready.

        `ready` is a port that then accepts connections, or a command that then succeeds. Raises
        ForkyardError if the service fails, or isn't ready in `timeout` seconds.
        """
        with explained():
            self._box.serve(name, command, ready, timeout, None if user is None else str(user))

    def read(self, path: str, *, limit: int = files.READ_LIMIT) -> bytes:
        """A regular file's content, unless it has more than `limit` bytes.

        A relative path starts at the shell's directory.
        """
        return self._box.read(path, limit)

    def write(self, path: str, content: bytes | str) -> None:
        """Replace a regular file's content, making its folders. Text is written as UTF-8."""
        self._box.write(path, as_bytes(content))

    def upload(self, host: HostPath, inside: str) -> None:
        """Copy a file to the path `inside`, or a folder's content into the folder `inside`."""
        box = self._box
        files.upload(box.store.launcher, box.connection, _host(host), box.resolve(inside))

    def download(self, inside: str, host: HostPath) -> None:
        """Copy a file or a folder's content to the host. Links that lead out of it are left out."""
        box = self._box
        files.download(box.store.launcher, box.connection, box.resolve(inside), _host(host))

    def forward(self, port: int, *, host_port: int | None = None) -> int:
        """Make a TCP port of the sandbox's loopback reachable on the host's 127.0.0.1.

        Returns the host's port: a free one, unless it is given. This lasts until the sandbox is
        closed or reset, and forks don't inherit it.
        """
        from forkyard.network import forwarding

        self._box.connection.check_owner()
        with explained(), self._changing:
            return forwarding.forward(self._box, port, host_port)

    @property
    def network_log(self) -> "list[Request]":
        """The latest 1,000 requests to the proxy since the start or the last reset, oldest first.

        Each has `time`, `method`, `host`, `port` and `allowed`. Without a proxy there are none.
        """
        from forkyard.network.log import LoggedLink

        link = self._box.link
        return link.log.requests() if isinstance(link, LoggedLink) else []

    def fork(self, *, hostname: str | None = None, services: bool | None = None) -> "Sandbox":
        """A new sandbox with these files, this shell's state, and the same options.

        This one goes on undisturbed, and either may outlive the other. Services start again in the
        fork, unless `services` is False. No other process is copied.
        """
        with explained():
            return Sandbox._around(self._box.fork(hostname, services))

    def reset(self) -> None:
        """End every process, and go back to the environment as it is stored. A fork does too."""
        self._box.connection.check_owner()
        with explained(), self._changing, self._box.store.workspace() as workspace:
            old = self._box
            old.check_open()
            workspace.pin(old.environment.layers)
            old.close()
            lent = old.options._replace(hostname=old.link.hostname)
            self._box = sandbox.Sandbox(old.store, old.environment, lent)

    def diff(self) -> list[Change]:
        """Every path that is not as in the environment; for a fork, its parent's changes too."""
        with explained():
            return self._box.diff()

    def patch(self, *, since: str | None = None) -> bytes:
        """The changes under /testbed, for `git apply`. Files that git ignores are left out.

        They are those since the sandbox's environment, or since the one that `since` names.
        """
        from forkyard.sandbox import patch

        with explained():
            box = self._box
            start = (
                box.environment
                if since is None
                else environments.resolve(box.store, since).environment
            )
            return patch.of(box, start)

    def snapshot(self, name: str) -> str:
        """Save the files, directory, exported variables and services as an environment.

        Returns its digest. The sandbox goes on. The options that it was given are not saved.
        """
        with explained():
            return environments.save(self._box, name)

    @property
    def limits(self) -> dict[str, Limit]:
        """The limits in force, by the name of their argument, with what enforces each."""
        return dict(self._box.warden.limits)

    def usage(self) -> Usage:
        """The CPU time and the peak of memory since the sandbox started or was reset."""
        with explained():
            return self._box.usage()

    def close(self) -> None:
        """End every process and discard the changes. Closing twice is harmless."""
        if os.getpid() == self._owner:
            with explained(), self._changing:
                self._box.close()
                self._company.close()

    @classmethod
    def _around(cls, box: sandbox.Sandbox) -> Self:
        public = cls.__new__(cls)
        public._adopt(box)
        return public

    def _adopt(self, box: sandbox.Sandbox, company: ExitStack | None = None) -> None:
        """`company` ends the services that run beside it."""
        self._box, self._company = box, company or ExitStack()
        self._owner = os.getpid()
        self._changing = threading.RLock()


def _host(path: HostPath) -> Path:
    check_text(os.fspath(path))
    return Path(path).expanduser()

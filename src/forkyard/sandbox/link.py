"""What a sandbox needs to know of its network. `forkyard.network` has the kinds there are."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from forkyard.sandbox.connection import Connection
from forkyard.sandbox.inputs import Mount
from forkyard.store.store import Store

DEFAULT_HOSTNAME = "sandbox"
LOOPBACK_NAMES = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n"


class Link:
    """One sandbox's place on a network. As it stands here: its own loopback and nothing else."""

    own_namespace = True
    hostname = DEFAULT_HOSTNAME
    files: Mapping[str, bytes] = {}
    mounts: Sequence[Mount] = ()
    variables: Mapping[str, str] = {}
    ending: ExitStack
    """Unwinds once the sandbox has ended, for what is attached to it while it runs."""

    def connect(self, connection: Connection, stack: ExitStack) -> None:
        """Called once PID 1 exists, before it has a root. The stack unwinds after it has ended."""
        self.ending = stack.enter_context(ExitStack())


class Network:
    """What sandboxes may reach. As it stands here: nothing. Forks share their parent's."""

    needs_unique_names = False

    def link(self, store: Store, hostname: str | None, stack: ExitStack) -> Link:
        """A link for a sandbox that is about to start. The stack unwinds after it has ended."""
        link = Link()
        if hostname and hostname != DEFAULT_HOSTNAME:
            link.hostname = hostname
            link.files = {"/etc/hosts": f"{LOOPBACK_NAMES}127.0.1.1 {hostname}\n".encode()}
        return link

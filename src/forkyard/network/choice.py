"""The network that a user's argument stands for."""

from collections.abc import Sequence
from typing import Literal

from forkyard.errors import InputError
from forkyard.sandbox.link import Network

NetworkChoice = Literal["none", "host"] | Sequence[str] | Network


def choose(choice: NetworkChoice) -> Network:
    """Raises InputError for one that names none."""
    if isinstance(choice, Network):
        return choice
    if choice == "none":
        return Network()
    # These are imported late, since a sandbox without network needs none of them.
    if choice == "host":
        from forkyard.network.host import HostNetwork

        return HostNetwork()
    if isinstance(choice, list | tuple | set | frozenset):
        from forkyard.network.policy import Policy, rules
        from forkyard.network.proxied import ProxiedNetwork

        return ProxiedNetwork(Policy(rules(choice)))
    raise InputError(
        f"Unknown network {choice!r}.", "Use 'none', 'host', a list of hosts or a forkyard.Network."
    )

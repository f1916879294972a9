"""What a build step may reach: public addresses, the user's indexes, and the relays."""

import contextlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.host import debian, pypi
from forkyard.host.settings import Settings
from forkyard.images.failure import StepFailed
from forkyard.network import addresses, policy
from forkyard.network.addresses import Target
from forkyard.network.host import HostNetwork, proxies
from forkyard.network.proxied import URL, ProxiedNetwork
from forkyard.network.routes import Dial
from forkyard.sandbox.connection import Connection
from forkyard.sandbox.link import Link
from forkyard.store.store import Store

if TYPE_CHECKING:
    from forkyard.network.relay import Site

RELAYS = "forkyard.invalid"
"""The domain of the relays behind the proxy. No resolver knows it."""

_MAX_NAMED = 3


class Blocked(HostError):
    """A step could not reach a server that it needs, and was refused a host."""


class Proxied(ProxiedNetwork):
    """A build's network, unless the settings ask for the host's."""

    proxy = URL

    def __init__(self, settings: Settings) -> None:
        rules = (policy.ANYTHING_PUBLIC, *_further_rules(settings))
        super().__init__(policy.Policy(rules, tuple(_mirrors(settings))), _warn)
        self._relays: dict[Target, Dial] = {}

    def publish(self, name: str, site: "Site") -> str:
        """Serve a site to the sandboxes on this network, and return its URL."""
        from forkyard.network import relay

        self._relays[Target(f"{name}.{RELAYS}", 80)] = partial(relay.dial, site)
        return f"http://{name}.{RELAYS}/"

    def shortcut(self, sandbox: Connection, target: Target) -> Dial | None:
        return self._relays.get(target)


class Unconfined(HostNetwork):
    """The host's network. Credentials still stay outside."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.proxy = proxies().get("https_proxy") or proxies().get("HTTPS_PROXY", "")

    def link(self, store: Store, hostname: str | None, stack: ExitStack) -> Link:
        link = super().link(store, hostname, stack)
        # The user's proxy can't reach a relay, and must not learn its address.
        exempt = link.variables.get("no_proxy") or link.variables.get("NO_PROXY")
        if exempt != "*":
            exempt = ",".join(filter(None, (exempt, "127.0.0.1")))
            link.variables = {**link.variables, "no_proxy": exempt, "NO_PROXY": exempt}
        return link

    def publish(self, name: str, site: "Site") -> str:
        """Serve a site on the host's loopback, and return its URL."""
        from forkyard.network import relay

        return self._stack.enter_context(relay.on_loopback(site))


Access = Proxied | Unconfined


@contextlib.contextmanager
def access(settings: Settings) -> Iterator[Access]:
    """The network for one step. If the step fails after a refusal, its error says so."""
    if settings.build_network == "host":
        with ExitStack() as stack:
            yield Unconfined(stack)
        return
    network = Proxied(settings)
    try:
        yield network
    except (StepFailed, HostError) as error:
        if not (refused := list(network.refused.values())[:_MAX_NAMED]):
            raise
        cause = f"{error.cause.rstrip('.')}. {_cause(refused)}"
        if isinstance(error, StepFailed):
            raise StepFailed(f"{cause} {_remedy(refused)}", error.log) from error
        raise Blocked(cause, _remedy(refused)) from error


def _warn(refused: policy.Refused) -> None:
    progress.warn(f"{_cause([refused])} {_remedy([refused])}")


def _cause(refused: list[policy.Refused]) -> str:
    targets = ", ".join(str(each.target) for each in refused)
    return f"The build was refused {targets}, which is not on the public internet."


def _remedy(refused: list[policy.Refused]) -> str:
    entries = ",".join(entry for each in refused for entry in each.entries)
    return f"If you trust the project with it, set FORKYARD_BUILD_ALLOW={entries}"


def _further_rules(settings: Settings) -> tuple[policy.Rule, ...]:
    given = settings.build_allow
    try:
        return policy.rules(given.replace(",", " ").split() if isinstance(given, str) else given)
    except InputError as error:
        raise InputError(f"Bad setting build_allow. {error.cause}", error.remedy) from None


def _mirrors(settings: Settings) -> Iterator[Target]:
    mirror = debian.find_mirror(settings)
    # A cache on the local network may answer for Debian's own hosts, which an image's apt asks.
    official = filter(debian.is_official, (each.url for each in mirror.archives) if mirror else ())
    for url in (*(pypi.indexes(settings).urls or [pypi.public_index()]), *official):
        parts = urlsplit(url)
        with contextlib.suppress(ValueError):  # A file: index has no host.
            port = parts.port or (443 if parts.scheme == "https" else 80)
            yield Target(addresses.canonical(parts.hostname or ""), port)

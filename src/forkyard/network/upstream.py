"""The user's own proxies, through which ours goes on. Their logins stay in this process."""

import base64
import os
from ipaddress import ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from forkyard.errors import HostError
from forkyard.host.debian import Mirror
from forkyard.network import addresses
from forkyard.network.addresses import Target


class Upstream(NamedTuple):
    """An HTTP proxy, and the headers that log in to it."""

    server: Target
    headers: tuple[tuple[bytes, bytes], ...]


class Upstreams:
    """The proxy variables as they stand now, and apt's proxy for its mirror.

    Raises HostError for a proxy that doesn't speak plain HTTP.
    """

    def __init__(self, mirror: Mirror | None) -> None:
        self._plain, self._tunnels = (
            _parse(_variable(name) or _variable("all_proxy"))
            for name in ("http_proxy", "https_proxy")
        )
        self._exempt = _variable("no_proxy").lower().replace(",", " ").split()
        self._for_apt = {
            urlsplit(archive.url).hostname: None if proxy == "DIRECT" else _parse(proxy)
            for archive in (mirror.archives if mirror else ())
            if mirror and (proxy := mirror.proxy(archive.url))
        }

    def choose(self, target: Target, *, tunnel: bool) -> Upstream | None:
        """The proxy for a target, or None to connect to it directly."""
        if addresses.is_loopback(target.host):
            return None
        if target.host in self._for_apt:
            return self._for_apt[target.host]
        if any(_exempts(entry, target) for entry in self._exempt):
            return None
        return self._tunnels if tunnel else self._plain


def _variable(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), ""))


def _exempts(entry: str, target: Target) -> bool:
    if entry in ("*", str(target)):
        return True
    if address := addresses.literal(target.host):
        try:
            return address in ip_network(entry.strip("[]"), strict=False)
        except ValueError:
            return False
    domain = "." + entry.lstrip("*.")
    return f".{target.host}".endswith(domain) or f".{target}".endswith(domain)


def _parse(url: str) -> Upstream | None:
    if not url:
        return None
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme != "http":
            raise ValueError(parts.scheme)
        server = Target(addresses.canonical(parts.hostname or ""), parts.port or 80)
    except ValueError:
        raise HostError(
            "forkyard's proxy can go on only through an http:// proxy, and yours is not one.",
            "Name one in http_proxy and https_proxy, or use the host's network"
            " (for builds, FORKYARD_BUILD_NETWORK=host).",
        ) from None
    if parts.username is None:
        return Upstream(server, ())
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
    return Upstream(server, ((b"Proxy-Authorization", b"Basic " + base64.b64encode(login)),))

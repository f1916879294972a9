"""Decides where a sandbox's request may go, and connects to exactly that."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from forkyard.network import addresses, streams
from forkyard.network.addresses import Address, Scope, Target
from forkyard.network.policy import Policy, Refused, refusal
from forkyard.network.upstream import Upstream, Upstreams

Dial = Callable[[], Awaitable[socket.socket]]
Shortcut = Callable[[Target], Dial | None]
"""The way to a target that is not out on the host's network, if this is one."""

_LOOKUPS_AT_ONCE = 8
_VETTING_SECONDS = 2
_REMEMBERED_SECONDS = 10
_MOST_REMEMBERED = 1000


class Route(NamedTuple):
    """The way to an allowed target. With an `upstream`, `dial` connects to that proxy."""

    dial: Dial
    upstream: Upstream | None = None


@dataclass
class _Answer:
    found: list[Address] = field(default_factory=list)
    expiry: float = 0.0
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


class Router:
    """One sandbox's ways out."""

    def __init__(self, policy: Policy, upstreams: Upstreams, shortcut: Shortcut) -> None:
        self._policy = policy
        self._upstreams = upstreams
        self._shortcut = shortcut
        self._lookups = asyncio.Semaphore(_LOOKUPS_AT_ONCE)
        self._answers: dict[str, _Answer] = {}

    async def route(self, target: Target, *, tunnel: bool) -> Route:
        """Raises Refused, or OSError for an allowed name that doesn't resolve."""
        if dial := self._shortcut(target):
            return Route(dial)
        if self._policy.nearest(target) is None:
            raise Refused(target)
        if upstream := self._upstreams.choose(target, tunnel=tunnel):
            await self._vet(target)
            return Route(partial(self._dial, upstream.server), upstream)
        found = await self._resolve(target.host)
        if permitted := await self._permitted(target, found):
            return Route(partial(streams.connect, permitted, target.port))
        raise refusal(target, found, addresses.own_interfaces())

    async def _vet(self, target: Target) -> None:
        """The user's proxy resolves the name anew, and may pick any of its addresses."""
        try:
            found = await self._resolve(target.host, _VETTING_SECONDS)
        except (socket.gaierror, TimeoutError):
            # Behind a proxy, a machine often can't resolve outside names. These aren't outside.
            inside = "." not in target.host or target.host.endswith((".localhost", ".internal"))
            if inside and self._policy.nearest(target) == Scope.PUBLIC:
                raise Refused(target) from None
            return
        permitted = await self._permitted(target, found)
        if others := [address for address in found if address not in permitted]:
            raise refusal(target, others, addresses.own_interfaces())

    async def _permitted(self, target: Target, found: list[Address]) -> list[Address]:
        own = addresses.own_interfaces()
        if permitted := [a for a in found if self._policy.permits(target, a, own)]:
            return permitted
        # A cache may answer for an index and for its files under two names. The second opens
        # nothing new, since a tunnel to the first leads to the same socket.
        mirrored: list[Address] = []
        for mirror in self._policy.mirrors:
            if mirror.port == target.port:
                with contextlib.suppress(socket.gaierror):
                    mirrored += await self._resolve(mirror.host)
        return [address for address in found if address in mirrored]

    async def _dial(self, server: Target) -> socket.socket:
        return await streams.connect(await self._resolve(server.host), server.port)

    async def _resolve(self, host: str, patience: float | None = None) -> list[Address]:
        if address := addresses.literal(host):
            return [address]
        # An installer opens fifty connections at once, and resolvers drop such bursts of queries.
        if len(self._answers) > _MOST_REMEMBERED:
            self._answers.clear()
        known = self._answers.setdefault(host, _Answer())
        async with asyncio.timeout(patience), known.asking:
            if time.monotonic() > known.expiry:
                known.found = await self._look_up(host)
                known.expiry = time.monotonic() + _REMEMBERED_SECONDS
        return known.found

    async def _look_up(self, host: str) -> list[Address]:
        async with self._lookups:
            answers = await streams.in_thread(
                partial(socket.getaddrinfo, host.encode(), None, type=socket.SOCK_STREAM)
            )
        spelled = dict.fromkeys(str(answer[4][0]).partition("%")[0] for answer in answers)
        return [address for text in spelled if (address := addresses.literal(text))]

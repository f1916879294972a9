"""One sandbox's HTTP proxy: tunnels, and plain requests, each of which is judged by itself."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from functools import partial

import h11

from forkyard.network import addresses, messages, streams
from forkyard.network.addresses import Target
from forkyard.network.log import Log
from forkyard.network.messages import Peer
from forkyard.network.policy import Refused
from forkyard.network.routes import Route, Router
from forkyard.network.upstream import Upstream
from forkyard.sandbox.connection import Connection

_IDLE_SECONDS = 60
_LINGER_SECONDS = 2
_USAGE = "Ask for http://HOST[:PORT]/..., or CONNECT to HOST:PORT. Spell addresses the usual way."


class Proxy:
    """`on_refusal` is called in the serving thread."""

    def __init__(
        self, sandbox: Connection, router: Router, log: Log, on_refusal: Callable[[Refused], None]
    ) -> None:
        self._sandbox = sandbox
        self._router = router
        self._log = log
        self._on_refusal = on_refusal

    async def serve(self, client: socket.socket) -> None:
        """Answer one connection's requests."""
        with (
            contextlib.suppress(OSError, h11.ProtocolError),
            contextlib.closing(_Session(self, client)) as session,
        ):
            await session.run()

    async def judge(self, method: str, target: Target) -> Route:
        """Find the route, and log the verdict."""
        try:
            route = await self._router.route(target, tunnel=method == "CONNECT")
        except Refused as refused:
            if addresses.is_loopback(target.host):
                return Route(partial(self._turn_back, method, refused))
            self._note(method, refused)
            raise
        except OSError:
            self._log.add(method, *target, allowed=True)
            raise
        self._log.add(method, *target, allowed=True)
        return route

    async def _turn_back(self, method: str, refused: Refused) -> socket.socket:
        """`no_proxy` can't leave out one port, so the sandbox's own servers are asked of us too."""
        host, port = refused.target
        own = [address] if (address := addresses.literal(host)) else addresses.LOOPBACKS
        with contextlib.suppress(OSError):
            return await streams.connect(own, port, self._sandbox)
        self._note(method, refused)
        raise refused

    def _note(self, method: str, refused: Refused) -> None:
        self._log.add(method, *refused.target, allowed=False)
        self._on_refusal(refused)


class _Session:
    def __init__(self, proxy: Proxy, client: socket.socket) -> None:
        self._proxy = proxy
        self._client = Peer(client, is_client=True)
        self._kept: tuple[Target, Peer] | None = None
        self._method = b""

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            kept[1].socket.close()

    async def run(self) -> None:
        while request := await self._next_request():
            self._method = request.method
            await self._answer(request)
            if not self._client.start_over():
                return

    async def _next_request(self) -> h11.Request | None:
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                event = await self._client.next()
        except h11.RemoteProtocolError as error:
            await self._fail(error.error_status_hint, "Malformed or too large a request", _USAGE)
            return None
        if not isinstance(event, h11.Request):
            return None
        # h11 bounds only a head that is still incomplete.
        size = len(event.target) + sum(len(name) + len(value) for name, value in event.headers)
        if size > messages.MAX_HEAD:
            await self._fail(431, "Too large a request")
            return None
        return event

    async def _answer(self, request: h11.Request) -> None:
        try:
            target, path = messages.destination(request)
        except ValueError:
            await self._fail(400, "Not a request for a proxy", _USAGE)
            return
        try:
            route = await self._proxy.judge(request.method.decode(), target)
            if request.method == b"CONNECT":
                await self._tunnel(target, route)
            else:
                await self._relay(request, target, path, route)
        except Refused as refused:
            flags = " ".join(f"--allow {entry}" for entry in refused.entries)
            remedy = f"Allow it with {flags}, or in the sandbox's `network` list or `build_allow`."
            await self._fail(403, str(refused), remedy)
        except (OSError, h11.ProtocolError) as error:
            await self._fail(502, f"Can't reach {target}", f"{_reason(error)}.")

    async def _tunnel(self, target: Target, route: Route) -> None:
        with await route.dial() as server:
            early = await _tunnel_through(route.upstream, server, target) if route.upstream else b""
            await self._client.send(h11.Response(status_code=200, headers=[], reason=b"Connected"))
            await streams.send(self._client.socket, early)
            await streams.send(server, self._client.state.trailing_data[0])
            await streams.join(self._client.socket, server)

    async def _relay(self, request: h11.Request, target: Target, path: str, route: Route) -> None:
        # The client's own Host header might name another site on the same server.
        authority = str(target).removesuffix(":80")
        headers = [(b"Host", authority.encode()), *messages.passed_on(request.headers.raw_items())]
        if route.upstream:
            path, headers = f"http://{authority}{path}", [*headers, *route.upstream.headers]
        server = await self._server(target, route)
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        # A server may answer before it has read the body, and a client may wait for it to.
        upload = asyncio.create_task(self._upload(server))
        try:
            await self._download(server, route)
        finally:
            upload.cancel()
            await asyncio.wait([upload])

    async def _server(self, target: Target, route: Route) -> Peer:
        if self._kept:
            last_target, server = self._kept
            if last_target == target and server.start_over() and server.is_quiet():
                return server
        self.close()
        self._kept = target, Peer(await route.dial(), is_client=False)
        return self._kept[1]

    async def _upload(self, server: Peer) -> None:
        try:
            await self._client.pass_body_to(server)
        except (OSError, h11.ProtocolError):
            with contextlib.suppress(OSError):  # The server must not wait for the rest.
                server.socket.shutdown(socket.SHUT_WR)

    async def _download(self, server: Peer, route: Route) -> None:
        while isinstance(event := await server.next(), h11.InformationalResponse):
            if self._client.state.they_are_waiting_for_100_continue and event.status_code == 100:
                await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
        if not isinstance(event, h11.Response):
            raise ConnectionResetError("It hung up")
        if route.upstream and messages.is_from_a_proxy(event):
            raise ConnectionRefusedError(f"The host's own proxy answered {event.status_code}")
        status, headers = event.status_code, messages.passed_on(event.headers.raw_items())
        await self._client.send(
            h11.Response(status_code=status, headers=headers, reason=event.reason)
        )
        await server.pass_body_to(self._client)

    async def _fail(self, status: int, cause: str, remedy: str = "") -> None:
        """Once a response has begun, h11 raises instead, and the connection is cut."""
        body = f"forkyard: {cause}.\n{remedy}\n".encode()
        headers = {"Content-Type": "text/plain", "Content-Length": len(body), "Connection": "close"}
        fields = [(name, str(value)) for name, value in headers.items()]
        # Of a refused tunnel, most clients show the status line at most.
        reason = f"forkyard: {cause}"
        await self._client.send(h11.Response(status_code=status, headers=fields, reason=reason))
        if self._method != b"HEAD":
            await self._client.send(h11.Data(body))
        # Closing with a request half read would reset the connection, and lose this answer.
        self._client.socket.shutdown(socket.SHUT_WR)
        async with asyncio.timeout(_LINGER_SECONDS):
            while await streams.receive(self._client.socket):
                pass


async def _tunnel_through(upstream: Upstream, connected: socket.socket, target: Target) -> bytes:
    """Ask the user's proxy for a tunnel. Returns what has come through it already."""
    proxy, authority = Peer(connected, is_client=False), str(target).encode()
    headers = [(b"Host", authority), *upstream.headers]
    await proxy.send(h11.Request(method="CONNECT", target=authority, headers=headers))
    await proxy.send(h11.EndOfMessage())
    async with asyncio.timeout(_IDLE_SECONDS):
        while isinstance(event := await proxy.next(), h11.InformationalResponse):
            pass
    if not isinstance(event, h11.Response):
        raise ConnectionResetError("The host's own proxy hung up")
    if event.status_code >= 300:
        raise ConnectionRefusedError(f"The host's own proxy answered {event.status_code}")
    return proxy.state.trailing_data[0]


def _reason(error: OSError | h11.ProtocolError) -> str:
    if isinstance(error, h11.ProtocolError):
        return "Its answer was not HTTP"
    return "It timed out" if isinstance(error, TimeoutError) else error.strerror or str(error)

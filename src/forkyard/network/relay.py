"""Web sites that this process serves to a build, in place of servers that need a login."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from forkyard.network import streams
from forkyard.network.serving import serving
from forkyard.sandbox.inheritance import withheld


class Reply(NamedTuple):
    """The answer to a GET."""

    status: int
    chunks: Iterable[bytes] = ()
    size: int | None = 0
    kind: str = "application/octet-stream"


Site = Callable[[str, str], AbstractContextManager[Reply]]
"""Answers a path, still quoted and without its first slash, and an Accept header.

It is called from many threads. If its chunks raise ConnectionError, the transfer is cut.
"""


async def dial(site: Site, prefix: str = "/") -> socket.socket:
    """A new connection to a site, which a thread serves for as long as it is open."""
    ours, theirs = map(withheld, socket.socketpair())
    ours.setblocking(False)
    threading.Thread(target=_serve, args=(theirs, site, prefix), daemon=True).start()
    return ours


@contextlib.contextmanager
def on_loopback(site: Site) -> Iterator[str]:
    """Serve a site on the host's loopback, and yield its URL, which other users can't guess."""
    listener, prefix = streams.listen(socket.socket(), 0), f"/{secrets.token_hex(16)}/"
    with serving(listener, partial(_pass_on, site, prefix)):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}"


async def _pass_on(site: Site, prefix: str, client: socket.socket) -> None:
    with contextlib.suppress(OSError), await dial(site, prefix) as server:
        await streams.join(client, server)


def _serve(connected: socket.socket, site: Site, prefix: str) -> None:
    # Installers hang up as soon as they have read what they wanted.
    with connected, contextlib.suppress(ConnectionError, TimeoutError):
        _Handler(connected, site, prefix)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 120

    def __init__(self, connected: socket.socket, site: Site, prefix: str) -> None:
        self._site, self._prefix = site, prefix
        super().__init__(connected, ("", 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        path, start = self.path.partition("?")[0], len(self._prefix)
        if not secrets.compare_digest(path[:start].encode(), self._prefix.encode()):
            self._send(Reply(404))
            return
        with self._site(path[start:], self.headers.get("Accept", "")) as reply:
            self._send(reply)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.kind)
        if reply.size is None:
            self.send_header("Connection", "close")
        else:
            self.send_header("Content-Length", str(reply.size))
        self.end_headers()
        if self.command == "GET":
            self.wfile.writelines(reply.chunks)

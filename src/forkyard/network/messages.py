"""HTTP/1.1 messages on a socket, and what a proxy changes in them. h11 does the parsing."""

import re
import socket
from collections.abc import Iterable

import h11

from forkyard.network import addresses, streams
from forkyard.network.addresses import Target

Headers = list[tuple[bytes, bytes]]

MAX_HEAD = 1 << 16

_URL = r"(?i:http)://(?:[^/?#]*@)?(?P<authority>[^/?#]*)(?P<path>[^#]*).*"
_FRAMING = {b"content-length", b"transfer-encoding"}
_FOR_ONE_HOP = {
    *(b"connection", b"host", b"keep-alive", b"te", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    # With this, a TRACE would have the user's own proxy echo the login that we add.
    b"max-forwards",
}


class Peer:
    """The other end of a connection. Its methods raise OSError and h11.ProtocolError."""

    def __init__(self, connected: socket.socket, *, is_client: bool) -> None:
        self.socket = connected
        self.state = h11.Connection(h11.SERVER if is_client else h11.CLIENT, MAX_HEAD)

    async def next(self) -> object:
        """The next of h11's events."""
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await streams.receive(self.socket))
        return event

    async def send(self, event: h11.Event) -> None:
        """Send one of h11's events."""
        await streams.send(self.socket, self.state.send(event) or b"")

    async def pass_body_to(self, other: "Peer") -> None:
        """Pass on the rest of a message, without its trailers."""
        while isinstance(event := await self.next(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    def start_over(self) -> bool:
        """Get ready for another request, if the connection can take one."""
        if not (self.state.our_state is self.state.their_state is h11.DONE):
            return False
        self.state.start_next_cycle()
        return True

    def is_quiet(self) -> bool:
        """Whether it has neither hung up nor said anything unasked."""
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError) and not self.state.trailing_data[0]
        return False


def destination(request: h11.Request) -> tuple[Target, str]:
    """The target of a request to a proxy, and the path there. Raises ValueError if it has none."""
    text = request.target.decode("ascii")
    if request.method == b"CONNECT":
        host, port = addresses.split(text)
        return Target(host, port or 443), ""
    if not (url := re.fullmatch(_URL, text)):
        raise ValueError(text)
    host, port = addresses.split(url["authority"])
    return Target(host, port or 80), "/" + url["path"].removeprefix("/")


def is_from_a_proxy(response: h11.Response) -> bool:
    """Whether it is known to be a proxy's own error page, which may quote our login."""
    return response.status_code == 407 or b"x-squid-error" in dict(response.headers)


def passed_on(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """The headers that are meant for the far end."""
    named = [(name.lower(), name, value) for name, value in headers]
    listed = b",".join(value for key, _, value in named if key == b"connection")
    dropped = _FOR_ONE_HOP | (set(listed.lower().replace(b",", b" ").split()) - _FRAMING)
    # Given both, the far end might find the body's end elsewhere than h11 does.
    if any(key == b"transfer-encoding" for key, _, _ in named):
        dropped.add(b"content-length")
    return [(name, value) for key, name, value in named if key not in dropped]

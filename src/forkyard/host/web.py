"""Streamed responses from the user's own servers, with the login that each of them needs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx2

from forkyard.errors import HostError
from forkyard.host.connect import connect
from forkyard.host.urls import login, redact


class Web:
    """An HTTP client that threads may share. A login in one of `known` serves its whole origin."""

    def __init__(self, known: Iterable[str] = (), *, cert: str = "", proxy: str = "") -> None:
        self._logins = {url: found for url in known if (found := login(url))}
        self._client = connect(proxy=proxy or None, cert=cert)

    @contextmanager
    def get(
        self, url: str, headers: Mapping[str, str], timeout: float | None = None
    ) -> Iterator[httpx2.Response]:
        """Stream the response, whatever its status. Raises HostError if the transfer fails."""
        try:
            with closing(self._send(url, headers, timeout)) as response:
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise HostError(
                redact(f"Can't fetch {url} ({str(error) or type(error).__name__})."),
                "Check the address, the network, and your proxy and certificate settings.",
            ) from None

    def close(self) -> None:
        self._client.close()

    def _send(self, url: str, headers: Mapping[str, str], timeout: float | None) -> httpx2.Response:
        patience = timeout or self._client.timeout
        request = self._client.build_request("GET", url, headers=headers, timeout=patience)
        auth = self._login(url)
        try:
            response = self._client.send(request, auth=auth, stream=True)
        except (httpx2.ReadError, httpx2.RemoteProtocolError):
            pass
        else:
            if response.status_code not in (502, 503, 504):
                return response
            response.close()
        # A dropped connection or a busy gateway usually works the second time.
        return self._client.send(request, auth=auth, stream=True)

    def _login(self, url: str) -> tuple[str, str] | None:
        peers = [known for known in self._logins if _origin(known) == _origin(url)]
        if not peers or urlsplit(url).password:
            return login(url)
        # One server may hold several indexes, each with its own token.
        return self._logins[max(peers, key=lambda known: redact(url).startswith(redact(known)))]


def refusal(response: httpx2.Response, url: str) -> HostError:
    """The error for a response that was not a success."""
    remedy = "Try again later."
    if response.status_code in (401, 403):
        remedy = "Check your credentials, in the URL or in ~/.netrc."
    return HostError(
        f"{redact(url)} answered {response.status_code} {response.reason_phrase}.", remedy
    )


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()

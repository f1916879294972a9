"""Stands in for a mirror of any package registry, so that its address and login stay outside."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx2

from forkyard import progress
from forkyard.host.mirrors import Mirror
from forkyard.host.urls import redact
from forkyard.network.relay import Reply

_CHUNK = 2**16
_ESCAPE = re.compile(r"(^|[/\\])\.\.($|[/\\;%])|[\0#?]")
"""What a client or a server might take for a way out of the mirror's folder."""


class Relay:
    """`get` is a site with what lies under the mirror's URL, and nothing else of its server."""

    def __init__(self, client: httpx2.Client, mirror: Mirror) -> None:
        self.url = ""
        """Its own, which takes the mirror's place in JSON documents."""
        self._client, self._mirror = client, mirror
        self._has_warned = False

    @contextmanager
    def get(self, path: str, accept: str) -> Iterator[Reply]:
        with ExitStack() as stack:
            if _ESCAPE.search(unquote(path)):
                yield Reply(404)
            elif self._mirror.url.startswith("file:"):
                yield self._from_folder(f"{self._mirror.url}/{path}", stack)
            else:
                yield self._from_server(f"{self._mirror.url}/{path}", accept, stack)

    def _from_folder(self, url: str, stack: ExitStack) -> Reply:
        path = Path(unquote(urlsplit(url).path))
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError:
            return Reply(404)
        if mimetypes.guess_type(path) == ("application/json", None):
            return self._document(file.read(), "application/json")
        return Reply(200, iter(partial(file.read, _CHUNK), b""), path.stat().st_size)

    def _from_server(self, url: str, accept: str, stack: ExitStack) -> Reply:
        headers = {"Accept": accept or "*/*"}
        if self._mirror.authorization:
            headers["Authorization"] = self._mirror.authorization
        try:
            response = stack.enter_context(self._client.stream("GET", url, headers=headers))
            if not response.is_success:
                return Reply(response.status_code)
            kind = response.headers.get("Content-Type", "application/octet-stream")
            if "json" in kind or url.endswith(".json"):
                return self._document(response.read(), kind)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            self._warn(redact(str(error) or type(error).__name__))
            return Reply(502)
        is_plain = "Content-Encoding" not in response.headers
        size = response.headers.get("Content-Length") if is_plain else None
        return Reply(200, _chunks(response), int(size) if size else None, kind)

    def _document(self, content: bytes, kind: str) -> Reply:
        theirs, ours = self._mirror.url.encode(), self.url.rstrip("/").encode()
        # PHP escapes its slashes.
        content = content.replace(theirs, ours).replace(theirs.replace(b"/", rb"\/"), ours)
        return Reply(200, [content], len(content), kind)

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            progress.warn(f"Can't reach {self._mirror.url} ({reason}).")


def _chunks(response: httpx2.Response) -> Iterator[bytes]:
    try:
        yield from response.iter_bytes()
    except httpx2.HTTPError as error:
        raise ConnectionAbortedError from error

"""Stands in for an archive of the Debian mirror, so that its login and its proxy's stay outside."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from urllib.parse import quote, unquote

import httpx2

from forkyard import progress
from forkyard.host.connect import connect
from forkyard.host.debian import Archive, Mirror
from forkyard.host.urls import redact
from forkyard.network.relay import Reply, Site

# No part starts with a dot, so the login is never sent to a path outside the archive.
_FILE = re.compile(r"(dists|pool)(/[\w+~-][\w.+~:-]*)+", re.ASCII)


@contextmanager
def relay(mirror: Mirror, archive: Archive) -> Iterator[Site]:
    """A site with the archive's files. One that can't be reached is a 502 and a warning."""
    with closing(connect(proxy=mirror.proxy(archive.url))) as client:
        yield partial(_get, client, archive, set())


@contextmanager
def _get(
    client: httpx2.Client, archive: Archive, warned: set[str], path: str, _: str
) -> Iterator[Reply]:
    if not _FILE.fullmatch(path := unquote(path)):
        yield Reply(404)
        return
    url, headers = f"{archive.url}/{quote(path)}", {"Accept-Encoding": "identity"}
    with ExitStack() as stack:
        try:
            request = client.stream("GET", url, headers=headers, auth=archive.login)
            reply = _reply(stack.enter_context(request))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = redact(str(error) or type(error).__name__)
            if reason not in warned:
                warned.add(reason)
                progress.warn(f"Can't reach {archive.url} ({reason}).")
            reply = Reply(502)
        yield reply


def _reply(response: httpx2.Response) -> Reply:
    if not response.is_success:
        return Reply(response.status_code)
    size = response.headers.get("Content-Length")
    return Reply(200, _chunks(response), int(size) if size else None)


def _chunks(response: httpx2.Response) -> Iterator[bytes]:
    try:
        yield from response.iter_raw()
    except httpx2.HTTPError as error:
        raise ConnectionAbortedError from error

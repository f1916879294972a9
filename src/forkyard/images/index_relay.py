"""A package index that stands in for the user's, so that their credentials stay outside."""

import html
import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name
from unearth import Link

from forkyard import progress
from forkyard.errors import HostError
from forkyard.host import remote_zip
from forkyard.host.settings import Settings
from forkyard.host.simple import JSON, SimpleClient, hashes
from forkyard.network.relay import Reply, Site

Cutoff = Callable[[str], datetime]

_HTML = "text/html; charset=utf-8"
_PROJECT = re.compile(r"simple/([A-Za-z0-9][A-Za-z0-9._-]*)/?")
_FILE = re.compile(r"files/([a-z0-9][a-z0-9-]*)/[^/]+")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_MAX_WHEEL, _MAX_METADATA = 2**33, 2**24
# uv takes a file with no upload time to be too new for any date, so such files are given one.
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


@contextmanager
def relay(settings: Settings, *, before: Cutoff | None = None) -> Iterator[Site]:
    """A site that has the user's indexes as one, under simple/, until the block ends.

    A project comes from the first index that has it. `before` gives the cutoff for a normalised
    name: later uploads are hidden, and files with no known upload time never are. A failing index
    is answered with 502 and reported as a warning.
    """

    def listing(project: str) -> list[Link] | None:
        links = next(client.listings(project), None)
        if links is None or before is None:
            return links
        return [link for link in links if (link.upload_time or _LONG_AGO) <= before(project)]

    with closing(SimpleClient(settings)) as client:
        yield Index(client, listing).get


class Index:
    """Serves what `listing` gives for a normalised name, which is None for an unknown one."""

    def __init__(self, client: SimpleClient, listing: Callable[[str], list[Link] | None]) -> None:
        self._client = client
        self._links = listing
        self._listed: dict[str, Link] = {}
        self._warned: set[str] = set()

    @contextmanager
    def get(self, path: str, accept: str) -> Iterator[Reply]:
        begun = False
        try:
            with ExitStack() as stack:
                reply, begun = self._reply(unquote(path), accept, stack), True
                yield reply
        except HostError as error:
            self._warn(error)
            if begun:
                raise ConnectionAbortedError from error
            yield Reply(502)

    def _reply(self, path: str, accept: str, stack: ExitStack) -> Reply:
        if match := _PROJECT.fullmatch(path):
            return self._listing(canonicalize_name(match[1]), accept)
        name = path.removesuffix(".metadata")
        if name not in self._listed and (match := _FILE.fullmatch(path)):
            self._offer(match[1])  # The installer may have an earlier build's listing cached.
        if (link := self._listed.get(name)) is None:
            return Reply(404)
        if source := link if name == path else link.dist_info_link:
            body = stack.enter_context(self._client.open(source))
            return Reply(200, body.chunks, body.size)
        return self._metadata(link) if link.is_wheel else Reply(404)

    def _metadata(self, wheel: Link) -> Reply:
        """Without this, an installer downloads whole wheels just to learn what they depend on."""
        with (
            suppress(remote_zip.TooLarge, *remote_zip.DAMAGED),
            remote_zip.opened(self._client, wheel, _MAX_WHEEL) as archive,
        ):
            for name in filter(_METADATA.fullmatch, archive.namelist()):
                with archive.open(name) as file:
                    content = file.read(_MAX_METADATA)
                return Reply(200, [content], len(content))
        return Reply(404)

    def _listing(self, project: str, accept: str) -> Reply:
        links = self._offer(project)
        if links is None:
            return Reply(404)
        kind, render = (JSON, _json) if JSON in accept else (_HTML, _html)
        page = render(project, links).encode()
        return Reply(200, [page], len(page), kind)

    def _offer(self, project: str) -> list[Link] | None:
        """The files to list for `project`, which may be fetched from now on. None: unknown."""
        links = self._links(project)
        self._listed.update({f"files/{project}/{link.filename}": link for link in links or ()})
        return links

    def _warn(self, error: HostError) -> None:
        if error.cause not in self._warned:
            self._warned.add(error.cause)
            progress.warn(f"{error.cause} {error.remedy}")


def _json(project: str, links: list[Link]) -> str:
    files = [
        {
            "filename": link.filename,
            "url": _address(project, link),
            "hashes": hashes(link),
            "requires-python": link.requires_python,
            "yanked": link.yank_reason or link.is_yanked,
            "core-metadata": link.dist_info_metadata or link.is_wheel,
            "upload-time": f"{(link.upload_time or _LONG_AGO).astimezone(UTC):%FT%T.%fZ}",
        }
        for link in links
    ]
    return json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files})


def _html(project: str, links: list[Link]) -> str:
    anchors = "".join(_anchor(project, link) for link in links)
    return f"<!DOCTYPE html>\n<html><body>\n{anchors}</body></html>\n"


def _anchor(project: str, link: Link) -> str:
    digest = hashes(link).get("sha256")
    attributes = {
        "href": _address(project, link) + (f"#sha256={digest}" if digest else ""),
        "data-requires-python": link.requires_python,
        "data-yanked": link.yank_reason,
    }
    written = (f'{k}="{html.escape(v)}"' for k, v in attributes.items() if v is not None)
    return f"<a {' '.join(written)}>{html.escape(link.filename)}</a><br>\n"


def _address(project: str, link: Link) -> str:
    return f"../../files/{project}/{quote(link.filename)}"

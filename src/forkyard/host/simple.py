"""A client for the simple repository API of the user's Python indexes."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version
from unearth import Link, collector
from unearth.evaluator import parse_version_from_egg_info

from forkyard.errors import HostError
from forkyard.host.pypi import indexes, pip_options, public_index
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.host.web import Web, refusal

JSON = "application/vnd.pypi.simple.v1+json"

_STEM = re.compile(r"([^-]+-[^-]+)-.*\.whl|(.+)\.(?:zip|tgz|tar\.(?:gz|bz2|xz))")


class Body(NamedTuple):
    """A file on its way."""

    chunks: Iterator[bytes]
    size: int | None
    whole: int | None = None
    """The size of the file, if this is only a part of it."""


class SimpleClient:
    """Lists and fetches files. Any failure but an unknown project raises HostError.

    unearth's own finder is not used because it reports a failing index as an empty one.
    """

    def __init__(self, settings: Settings, further: Sequence[str] = ()) -> None:
        """`further` are other indexes that `listing` may be given, with their logins."""
        default, *extras = indexes(settings).urls or (public_index(),)
        # uv's order: a public namesake must not stand in for a package of an extra index.
        self.urls = (*extras, default)
        pip = pip_options()
        cert, proxy = (
            os.getenv(f"PIP_{key.upper()}") or pip.get(key, "") for key in ("cert", "proxy")
        )
        self._web = Web((*self.urls, *further), cert=os.path.expanduser(cert), proxy=proxy)

    def listings(self, project: str) -> Iterator[list[Link]]:
        """The files of `project`, a normalised name, from each index that has any, best first."""
        return filter(None, (self.listing(index, project) for index in self.urls))

    def listing(self, index: str, project: str, *, timeout: float | None = None) -> list[Link]:
        """The files of `project` on one index."""
        url = f"{index.rstrip('/')}/{project}/"
        page = _local_page(url) if url.startswith("file:") else self._remote_page(url, timeout)
        return _parse(page) if page else []

    @contextmanager
    def open(self, link: Link, *, span: str = "") -> Iterator[Body]:
        """Stream a file that a listing named. A server may ignore `span`, a range of bytes."""
        if link.is_file:
            with _open_local(link.file_path) as body:
                yield body
            return
        url = link.url_without_fragment
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={span}"} if span else {})
        with self._web.get(url, headers) as response:
            if not response.is_success:
                raise refusal(response, url)
            size = response.headers.get("Content-Length", "")
            whole = response.headers.get("Content-Range", "").rpartition("/")[2]
            # Raw, since some servers label a .tar.gz as a gzip-encoded tar.
            yield Body(response.iter_raw(), _number(size), _number(whole))

    def close(self) -> None:
        self._web.close()

    def _remote_page(self, url: str, timeout: float | None) -> collector.IndexPage | None:
        with self._web.get(url, {"Accept": f"{JSON}, text/html; q=0.1"}, timeout) as response:
            if response.status_code in (404, 410):
                return None
            if not response.is_success:
                raise refusal(response, url)
            kind = response.headers.get("Content-Type", "")
            address = Link(redact(str(response.url)))
            return collector.IndexPage(address, response.read(), response.encoding, kind)


def hashes(link: Link) -> dict[str, str]:
    """The digests that the index gave for a file, by algorithm."""
    return {name: values[0] for name, values in (link.hash_option or {}).items()}


def version_of(project: str, link: Link) -> Version | None:
    """The version in the name of a wheel or a source archive."""
    if not (stem := _STEM.fullmatch(link.filename)):
        return None
    try:
        return Version(parse_version_from_egg_info(stem[1] or stem[2], project) or "")
    except InvalidVersion:
        return None


def _number(written: str) -> int | None:
    return int(written) if written.isdecimal() else None


def _local_page(url: str) -> collector.IndexPage | None:
    folder = Link(url).file_path
    if not folder.parent.is_dir():
        raise HostError(f"The index {folder.parent} is not a folder.", "Correct its address.")
    try:
        content = (folder / "index.html").read_bytes()
    except FileNotFoundError:
        return None
    return collector.IndexPage(Link(f"{folder.as_uri()}/"), content, None, "text/html")


@contextmanager
def _open_local(path: Path) -> Iterator[Body]:
    if not path.is_file():
        raise HostError(f"The index lists {path}, which is missing.", "Repair the index.")
    with path.open("rb") as file:
        yield Body(iter(lambda: file.read(2**20), b""), path.stat().st_size)


def _parse(page: collector.IndexPage) -> list[Link]:
    parse = collector.parse_json_response if "json" in page.content_type else _parse_html
    try:
        links = list(parse(page))
    except (ValueError, AttributeError, TypeError):
        raise HostError(
            f"{page.link.url} is not a page of a simple index.", "Check the index's address."
        ) from None
    for link in links:
        # In JSON, a yanked file without a reason is marked `true`.
        if link.is_yanked and not isinstance(link.yank_reason, str):
            link.yank_reason = ""
        if link.upload_time and not link.upload_time.tzinfo:
            link.upload_time = link.upload_time.replace(tzinfo=UTC)
    # A remote index must not be able to name this machine's files.
    return [link for link in links if page.link.is_file or not link.is_file]


def _parse_html(page: collector.IndexPage) -> Iterator[Link]:
    """unearth's links, with the upload times and the bare `data-yanked` marks that it drops."""
    parser = collector.IndexHTMLParser()
    parser.feed(page.content.decode(page.encoding or "utf-8"))
    anchors = (anchor for anchor in parser.anchors if anchor.get("href") is not None)
    for link, anchor in zip(collector.parse_html_page(page), anchors, strict=True):
        if "data-yanked" in anchor:
            link.yank_reason = anchor["data-yanked"] or ""
        with suppress(ValueError):
            link.upload_time = datetime.fromisoformat(anchor.get("data-upload-time") or "")
        yield link

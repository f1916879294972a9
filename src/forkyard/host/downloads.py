"""Downloads whose hashes and sizes are known ahead, in parallel and with retries.

Importing this loads httpx2, so callers on a quick path import it late.
"""

import hashlib
import io
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple, Self, TypeVar

import httpx2

from forkyard import progress
from forkyard.errors import HostError
from forkyard.host.connect import connect
from forkyard.host.urls import redact

_PAUSES = (0.2, 0.6, 2.0)
_LONGEST_PAUSE = 30
_PARALLEL = 8
_DOCUMENT_LIMIT = 16 * 2**20

_Answer = TypeVar("_Answer")


class Refused(HostError):
    """The server answered with an error status."""

    status: int
    headers: Mapping[str, str]


class Download(NamedTuple):
    """A file to fetch, and what it must turn out to be."""

    url: str
    path: Path
    sha256: str
    size: int
    """At most."""


class _Chunks:
    """A file as a body that can be sent again, as it is after a login."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


class Client:
    """Connections to one service. Every failure is a HostError that carries `remedy`."""

    def __init__(
        self,
        remedy: str,
        *,
        login: tuple[str, str] | httpx2.Auth | None = None,
        proxy: str | None = None,
    ) -> None:
        self._remedy = remedy
        self._closed = Event()
        self._client = connect(proxy=proxy)
        if login:
            self._client.auth = login
        self._client.headers["Accept-Encoding"] = "identity"
        self.headers = self._client.headers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._client.close()

    def get(self, url: str) -> bytes:
        """A document small enough to hold in memory."""
        content = io.BytesIO()
        self.fetch(url, content, _DOCUMENT_LIMIT)
        return content.getvalue()

    def download(self, wanted: Download) -> None:
        """Fetch a file. It appears at its path only if its hash is right."""
        partial = wanted.path.with_name(f".{wanted.path.name}.{time.monotonic_ns()}")
        try:
            with partial.open("x+b") as file:
                self.fetch(wanted.url, file, wanted.size)
                file.seek(0)
                if hashlib.file_digest(file, "sha256").hexdigest() != wanted.sha256:
                    raise self._mismatch(wanted.url)
            partial.replace(wanted.path)
        finally:
            partial.unlink(missing_ok=True)

    def download_all(self, downloads: Iterable[Download]) -> None:
        """Fetch several files at once, with progress. The first failure ends them all."""
        pool = ThreadPoolExecutor(_PARALLEL)
        try:
            sizes = {pool.submit(self.download, each): each.size for each in downloads}
            done, total = 0, sum(sizes.values())
            for future in as_completed(sizes):
                future.result()
                done += sizes[future]
                progress.detail(f"Downloaded {done / 1e6:.1f} of {total / 1e6:.1f} MB")
        except BaseException:
            self._closed.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def send(
        self, method: str, url: str, body: Path | None = None, headers: Mapping[str, str] = {}
    ) -> Mapping[str, str]:
        """Make a request that does no harm if repeated. Returns the answer's headers."""

        def attempt() -> Mapping[str, str]:
            length = {"Content-Length": str(body.stat().st_size)} if body else {}
            content = _Chunks(body) if body else None
            request = self._client.build_request(
                method, url, content=content, headers={**headers, **length}
            )
            # That there is somewhere to be sent is all that HEAD wants to know.
            if (response := self._client.send(request, follow_redirects=method != "HEAD")).is_error:
                raise self._refusal(url, response)
            return response.headers

        return self._requesting(url, attempt)

    def fetch(self, url: str, into: BinaryIO, limit: int) -> None:
        """Fill a file with whatever is there, up to a size."""
        self._requesting(url, lambda: self._fetch_once(url, into, limit))

    def _requesting(self, url: str, attempt: Callable[[], _Answer]) -> _Answer:
        try:
            return self._retrying(attempt)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise HostError(f"Can't fetch {redact(url)}: {cause}.", self._remedy) from error

    def _retrying(self, attempt: Callable[[], _Answer]) -> _Answer:
        for pause in _PAUSES:
            try:
                return attempt()
            except Refused as error:
                if error.status != 429 and error.status < 500:
                    raise
                if (asked := error.headers.get("Retry-After", "")).isdecimal():
                    pause = min(int(asked), _LONGEST_PAUSE)
            except httpx2.ConnectTimeout:
                raise
            except httpx2.TransportError:
                pass
            if self._closed.wait(pause):
                raise HostError("The download was cancelled.")
        return attempt()

    def _fetch_once(self, url: str, into: BinaryIO, limit: int) -> None:
        into.seek(0)
        into.truncate()
        with self._client.stream("GET", url) as response:
            if not response.is_success:
                raise self._refusal(url, response)
            for chunk in response.iter_bytes():
                if self._closed.is_set():
                    raise HostError("The download was cancelled.")
                into.write(chunk)
                if into.tell() > limit:
                    raise self._mismatch(url)

    def _refusal(self, url: str, response: httpx2.Response) -> Refused:
        answer = f"{response.status_code} {response.reason_phrase}".strip()
        error = Refused(f"{redact(url)} answered {answer}.", self._remedy)
        error.status, error.headers = response.status_code, response.headers
        return error

    def _mismatch(self, url: str) -> HostError:
        return HostError(f"{redact(url)} doesn't match its published hash and size.", self._remedy)

"""Archives from the web, kept in the cache under their digests."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.sources.archive import from_archive
from forkyard.sources.limits import Allowance
from forkyard.sources.memo import Memo, scratch_file
from forkyard.sources.source import Source

_ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class _Download(msgspec.Struct):
    sha256: str
    conditions: dict[str, str]


def from_url(url: str, *, cache: Path, settings: Settings) -> Source:
    """Download an archive unless the server, or a `#sha256=` in `url`, says that we have it."""
    memo = Memo(cache, _Download, url)
    known = memo.read()
    if known and not stored(cache, known.sha256).exists():
        known = None
    if not (known and _expected(url)):
        try:
            known = memo.write(_fetch(url, known, cache, settings))
        except HostError as error:
            if known is None:
                raise
            progress.warn(f"{error.cause} Using the copy downloaded earlier.")
    return from_archive(
        stored(cache, known.sha256),
        reference=redact(url),
        filename=unquote(urlsplit(url).path.rpartition("/")[2]),
        cache=cache,
        settings=settings,
    )


def stored(cache: Path, sha256: str) -> Path:
    return cache / "archives" / sha256


def keep(
    chunks: Iterable[bytes],
    expected: Mapping[str, str],
    label: str,
    cache: Path,
    settings: Settings,
) -> str:
    """Store a download that has the `expected` digests, and return its SHA-256."""
    progress.step(f"Downloading {label}")
    allowance = Allowance(label, settings)
    checked = [name for name in _ALGORITHMS if name in expected]
    hashers = {name: hashlib.new(name, usedforsecurity=False) for name in ("sha256", *checked)}
    with scratch_file(cache / "archives") as draft, draft.open("wb") as file:
        for chunk in chunks:
            allowance.spend(len(chunk), files=0)
            file.write(chunk)
            for hasher in hashers.values():
                hasher.update(chunk)
        if any(hashers[name].hexdigest() != expected[name].lower() for name in checked):
            raise HostError(
                f"{label} does not match its published hash.",
                "Try again; if it persists, the server or a proxy is altering the file.",
            )
        file.flush()
        os.fsync(file.fileno())
        sha256 = hashers["sha256"].hexdigest()
        # An earlier copy stays, because its time may be the source's date.
        if not stored(cache, sha256).exists():
            draft.replace(stored(cache, sha256))
    return sha256


def _fetch(url: str, known: _Download | None, cache: Path, settings: Settings) -> _Download:
    from forkyard.host.web import Web, refusal

    headers = {"Accept-Encoding": "identity", **(known.conditions if known else {})}
    with closing(Web()) as web, web.get(url, headers) as response:
        if known and response.status_code == 304:
            return known
        if response.status_code in (404, 410):
            raise InputError(f"There is nothing at {redact(url)}.", "Check the address.")
        if not response.is_success:
            raise refusal(response, url)
        sha256 = keep(response.iter_raw(), _expected(url), redact(url), cache, settings)
    if not known or known.sha256 != sha256:
        _backdate(stored(cache, sha256), response.headers.get("Last-Modified", ""))
    given = response.headers
    return _Download(sha256, {ask: given[key] for key, ask in _VALIDATORS.items() if key in given})


def _expected(url: str) -> dict[str, str]:
    return {key: value for key, value in parse_qsl(urlsplit(url).fragment) if key in _ALGORITHMS}


def _backdate(path: Path, last_modified: str) -> None:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        time = min(parsedate_to_datetime(last_modified).timestamp(), path.stat().st_mtime)
        os.utime(path, (time, time))

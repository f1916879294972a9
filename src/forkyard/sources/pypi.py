"""`pypi:NAME[==VERSION]`: a release's source archive, from the user's index."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from forkyard.host.pypi import indexes
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.sources import download
from forkyard.sources.archive import from_archive
from forkyard.sources.memo import Memo
from forkyard.sources.source import Source, safe_name


class _Fetched(msgspec.Struct):
    project: str
    version: str
    filename: str
    sha256: str
    uploaded: tuple[datetime, str] | None


def from_pypi(wanted: str, *, cache: Path, settings: Settings) -> Source:
    """Find the release that `wanted` names. An exact version is asked of the index only once."""
    configured = indexes(settings)
    memo = Memo(cache, _Fetched, wanted, redact(repr(configured)))
    found = memo.read() if "==" in wanted and "*" not in wanted else None
    if found is None or not download.stored(cache, found.sha256).exists():
        found = memo.write(_fetch(wanted, cache, settings))
    source = from_archive(
        download.stored(cache, found.sha256),
        reference=f"pypi:{found.project}=={found.version}",
        filename=found.filename,
        cache=cache,
        settings=settings,
    )
    if found.uploaded:
        date, date_source = found.uploaded
        source = replace(source, date=date, date_source=date_source, is_dated=True)
    return replace(source, name=safe_name(found.project), revision=found.version)


def _fetch(wanted: str, cache: Path, settings: Settings) -> _Fetched:
    from forkyard.host.simple import SimpleClient, hashes
    from forkyard.sources.releases import choose

    with closing(SimpleClient(settings)) as client:
        release = choose(client, wanted)
        sdist = release.sdist
        sha256 = hashes(sdist).get("sha256", "")
        if not (sha256.isalnum() and download.stored(cache, sha256).exists()):
            with client.open(sdist) as body:
                sha256 = download.keep(body.chunks, hashes(sdist), sdist.filename, cache, settings)
    uploaded = None
    if release.last.upload_time:
        time = release.last.upload_time.astimezone(UTC)
        uploaded = time, f"upload time of {release.last.filename}"
    return _Fetched(release.project, release.version, sdist.filename, sha256, uploaded)

"""An archive on disk as a source."""

import hashlib
import re
from datetime import datetime
from pathlib import Path

import msgspec

from forkyard.host.settings import Settings
from forkyard.sources import dates
from forkyard.sources.memo import Memo, stamp
from forkyard.sources.source import Source, fingerprint, safe_name

SUFFIX = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst|zip)$", re.IGNORECASE)


class _Survey(msgspec.Struct):
    sha256: str
    top: bytes
    newest: tuple[datetime, str] | None


def from_archive(
    path: Path, *, reference: str, filename: str, cache: Path, settings: Settings
) -> Source:
    """Check the archive at `path`, unless it is unchanged since the last time."""
    status = path.stat()
    limits = settings.max_source_bytes, settings.max_source_files
    memo = Memo(cache, _Survey, str(path), stamp(status), limits)
    found = memo.read() or memo.write(_survey(path, filename, settings))
    top = found.top.decode(errors="surrogateescape")
    date, date_source = found.newest or (
        dates.moment(min(status.st_mtime, status.st_ctime)),
        f"modification time of {filename}",
    )

    def write(into: Path) -> None:
        from forkyard.sources.unpack import unpack

        unpack(path, top, into, filename, settings)

    return Source(
        name=_project_name(SUFFIX.sub("", filename), top),
        reference=reference,
        revision=None,
        date=date,
        date_source=date_source,
        is_dated=found.newest is not None,
        digest=fingerprint("archive", found.sha256),
        write=write,
    )


def _survey(path: Path, label: str, settings: Settings) -> _Survey:
    from forkyard.sources.unpack import survey

    top, times = survey(path, label, settings)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return _Survey(sha256, top.encode(errors="surrogateescape"), dates.newest(times))


def _project_name(stem: str, top: str) -> str:
    # A forge names the file after the revision alone, and the top folder PROJECT-REVISION.
    title = top.removesuffix(f"-{stem}") if top else stem
    return safe_name(re.sub(r"-v?\d+(\.\d.*)?$", "", title))

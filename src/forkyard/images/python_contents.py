"""What a distribution on the user's index offers to `import`, found without running any of it."""

import hashlib
import os
import platform
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version
from unearth import Link

from forkyard import text
from forkyard.errors import HostError
from forkyard.host import remote_zip
from forkyard.host.simple import SimpleClient, hashes, version_of
from forkyard.host.urls import redact
from forkyard.store.store import Store

_DEPTH = 3
_MAX_FETCHED = 64 * 2**20
_MAX_UNPACKED = 2**30
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)

_MODULE = re.compile(r"(\w+)(?:\.pyx?|(?:\.[\w-]+)?\.so)")
_INSTALLED_DATA = re.compile(r"[^/]+\.data/(?:pure|plat)lib/")
_SOURCE_FOLDER = re.compile(r"(?:src|lib|Lib|python)/")
_TOP_LEVEL = re.compile(r"[^/]+/(?:[^/]+/)?[^/]+\.egg-info/top_level\.txt")
_NOT_INSTALLED = re.compile(
    r"(?:(?:ez_|distribute_)?setup|conftest|noxfile|versioneer|runtests|tests?|test_\w+|testing"
    r"|docs?|examples?|benchmarks?|scripts|tools|bin|build)(?:\.|$)"
)


def modules(store: Store, distribution: str, as_of: datetime) -> frozenset[str]:
    """The modules and packages, to three levels, in the release that was current at `as_of`.

    The set is empty for a distribution that did not exist then, a failing index, and a release
    that is damaged, too large to list, or not for this machine.
    """
    with (
        suppress(InvalidName, HostError, tarfile.TarError, *remote_zip.DAMAGED),
        closing(SimpleClient(store.settings)) as client,
    ):
        project = canonicalize_name(distribution, validate=True)
        links = _release(project, next(client.listings(project), []), as_of)
        if usable := [link for link in links if _fits(link)]:
            best = max(usable, key=lambda link: (link.is_wheel, link.filename))
            return _cached(store.cache("python-contents-1"), client, best)
    return frozenset()


def _release(project: str, links: list[Link], as_of: datetime) -> list[Link]:
    releases: dict[Version, list[Link]] = {}
    for link in [link for link in links if not link.is_yanked] or links:
        if version := version_of(project, link):
            releases.setdefault(version, []).append(link)
    dates = {
        version: min(link.upload_time or _LONG_AGO for link in files)
        for version, files in releases.items()
    }
    if old_enough := [version for version, date in dates.items() if date <= as_of]:
        return releases[max(old_enough, key=lambda version: (not version.is_prerelease, version))]
    return []


def _fits(link: Link) -> bool:
    here = rf"-any\.whl|linux\w*_{platform.machine()}\."
    return not link.is_wheel or bool(re.search(here, link.filename))


def _cached(folder: Path, client: SimpleClient, link: Link) -> frozenset[str]:
    identity = f"{link.filename} {hashes(link).get('sha256') or redact(link.url)}"
    path = folder / hashlib.sha256(identity.encode()).hexdigest()
    with suppress(FileNotFoundError):
        return frozenset(text.decode(path.read_bytes()).split())
    found: frozenset[str] = frozenset()
    with suppress(remote_zip.TooLarge):
        found = frozenset((_in_wheel if link.is_wheel else _in_source)(client, link))
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write("\n".join(sorted(found)).encode())
    os.replace(file.name, path)
    return found


def _in_wheel(client: SimpleClient, link: Link) -> Iterable[str]:
    paths = remote_zip.names(client, link, _MAX_FETCHED)
    return _dotted(_without(_INSTALLED_DATA, path) for path in paths)


def _in_source(client: SimpleClient, link: Link) -> Iterable[str]:
    """A guess, since only a build could tell: by setuptools' own list, else by the layout."""
    if link.filename.endswith(".zip"):
        paths, declared = remote_zip.names(client, link, _MAX_FETCHED), set[str]()
    else:
        paths, declared = _list_tar(client, link)
    inside = (path.removeprefix("./").partition("/")[2] for path in paths)
    found = _dotted(_without(_SOURCE_FOLDER, path) for path in inside)
    if declared:
        return declared | {name for name in found if name.partition(".")[0] in declared}
    return (name for name in found if not _NOT_INSTALLED.match(name))


def _list_tar(client: SimpleClient, link: Link) -> tuple[list[str], set[str]]:
    """The archive's paths, and the top-level names that it declares."""
    paths, declared = [], set[str]()
    with (
        client.open(link) as body,
        remote_zip.spooled(body.chunks, body.size, _MAX_FETCHED) as file,
        tarfile.open(fileobj=file, mode="r|*") as archive,
    ):
        for member in archive:
            if member.offset_data + member.size > _MAX_UNPACKED:
                raise remote_zip.TooLarge
            paths.append(member.name)
            if member.isfile() and _TOP_LEVEL.fullmatch(member.name):
                listed = archive.extractfile(member)
                declared.update(text.decode(listed.read(2**16) if listed else b"").split())
    return paths, set(filter(str.isidentifier, declared))


def _without(prefix: re.Pattern[str], path: str) -> str:
    return path[match.end() :] if (match := prefix.match(path)) else path


def _dotted(paths: Iterable[str]) -> Iterator[str]:
    """Each module's name and those of its folders, since any folder is a namespace package."""
    for path in paths:
        *parts, filename = path.split("/")
        if not (module := _MODULE.fullmatch(filename)):
            continue
        if module[1] != "__init__":
            parts.append(module[1])
        # Compilers such as mypyc name modules with a leading digit, and they do import.
        if all(f"_{part}".isidentifier() and part for part in parts):
            yield from (".".join(parts[: end + 1]) for end in range(min(len(parts), _DEPTH)))

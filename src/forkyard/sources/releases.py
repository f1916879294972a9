"""Choosing a release, and its source archive, among the files that an index lists."""

from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from unearth import Link
from unearth.evaluator import parse_version_from_egg_info

from forkyard.errors import InputError
from forkyard.host.simple import SimpleClient
from forkyard.host.urls import redact
from forkyard.sources.archive import SUFFIX

# Wheels for new Pythons are added to a release years later, and say nothing of its date.
_RELEASE_WINDOW = timedelta(days=1)


class Release(NamedTuple):
    """`last` is the file that completed the release."""

    project: str
    version: str
    sdist: Link
    last: Link


def choose(client: SimpleClient, wanted: str) -> Release:
    """The newest release that `wanted` allows. Yanked files count only for an exact version."""
    project, specifier = _parse(wanted)
    exact = any(s.operator in ("==", "===") and "*" not in s.version for s in specifier)
    known: set[Version] = set()
    for links in client.listings(project):
        releases = _by_version(project, [link for link in links if exact or not link.is_yanked])
        if version := max(specifier.filter(releases), default=None):
            return _release(project, version, releases[version])
        known.update(releases)
    if not known:
        raise InputError(
            f"There is no package {project!r} on {redact(' or '.join(client.urls))}",
            "Check its name, and that the right index is configured.",
        )
    raise InputError(
        f"{project} has no version that matches {specifier}.",
        f"Its latest versions are {', '.join(map(str, sorted(known)[-5:]))}.",
    )


def _parse(wanted: str) -> tuple[str, SpecifierSet]:
    try:
        requirement = Requirement(wanted)
        if not (requirement.url or requirement.marker or requirement.extras):
            return canonicalize_name(requirement.name), requirement.specifier
    except InvalidRequirement:
        pass
    raise InputError(
        f"{redact('pypi:' + wanted)!r} does not name a package.",
        "Write pypi:NAME or pypi:NAME==VERSION.",
    )


def _by_version(project: str, links: list[Link]) -> dict[Version, list[Link]]:
    releases = defaultdict(list)
    for link in links:
        if link.is_wheel:
            stem = "-".join(link.filename.split("-")[:2])
        else:
            stem = SUFFIX.sub("", link.filename)
        try:
            releases[Version(parse_version_from_egg_info(stem, project) or "")].append(link)
        except InvalidVersion:
            continue
    return releases


def _release(project: str, version: Version, files: list[Link]) -> Release:
    sdists = [link for link in files if SUFFIX.search(link.filename)]
    if not sdists:
        raise InputError(
            f"{project} {version} has only wheels on the index, and no source archive.",
            "Build it from its git URL, or choose another version.",
        )
    # A tar keeps the modes and links that a zip may lose.
    sdist = min(sdists, key=lambda link: (link.is_yanked, link.filename.endswith(".zip")))
    last = sdist
    if sdist.upload_time:
        timed = {link.upload_time: link for link in files if link.upload_time}
        last = timed[max(time for time in timed if time <= sdist.upload_time + _RELEASE_WINDOW)]
    return Release(project, str(version), sdist, last)

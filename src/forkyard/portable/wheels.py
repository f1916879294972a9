"""Which of a release's files an installer took. It doesn't say, so this ranks as it does."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from unearth import Link

from forkyard.host.simple import version_of
from forkyard.recipes.recipe import Package

_GLIBC = 36
_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def best(package: Package, links: list[Link], python: str, as_of: datetime) -> Link | None:
    """The most specific wheel that there was on that day, or else the source archive."""
    try:
        version = Version(package.version)
    except InvalidVersion:
        return None
    ranks = _ranks(python)
    offers = [
        ((bool(link.upload_time and link.upload_time > as_of), rank), link)
        for link in links
        if version_of(package.name, link) == version and (rank := _rank(link, ranks)) is not None
    ]
    # Among equals, the last has the highest build number.
    return min(reversed(offers), key=lambda offer: offer[0])[1] if offers else None


def _rank(link: Link, ranks: dict[tags.Tag, int]) -> int | None:
    if not link.is_wheel:
        return len(ranks) + link.filename.endswith(".zip")
    with suppress(InvalidWheelFilename):
        own = parse_wheel_filename(link.filename)[3]
        return min((ranks[tag] for tag in own if tag in ranks), default=None)
    return None


@cache
def _ranks(python: str) -> dict[tags.Tag, int]:
    major, minor = version = tuple(map(int, python.split(".")[:2]))
    interpreter, platforms = f"cp{major}{minor}", list(_platforms())
    abi = interpreter + ("mu" if major == 2 else "m" if minor < 8 else "")
    supported = (
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    )
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(supported))}


def _platforms() -> Iterator[str]:
    machine = os.uname().machine
    for minor in range(_GLIBC, 4, -1):
        yield f"manylinux_2_{minor}_{machine}"
        if minor in _ALIASES:
            yield f"{_ALIASES[minor]}_{machine}"
    yield f"linux_{machine}"

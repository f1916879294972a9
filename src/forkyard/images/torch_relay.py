"""An index of PyTorch's projects alone, in which the CPU builds win and every file has a date.

uv's own --torch-backend can't be pointed at a mirror, and can't hold undated files to a date.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from datetime import datetime

from packaging.version import Version
from unearth import Link
from uv import find_uv_bin

from forkyard.errors import HostError
from forkyard.host import pypi
from forkyard.host.settings import Settings
from forkyard.host.simple import SimpleClient, version_of
from forkyard.images.index_relay import Index
from forkyard.images.python_torch import PROJECTS
from forkyard.network.relay import Site

_PATIENCE = 3


@contextmanager
def relay(settings: Settings) -> Iterator[Site]:
    """A site to ask before the user's indexes. It doesn't know a project that has no CPU build."""
    further = further_indexes(settings)
    with ExitStack() as stack:
        client = stack.enter_context(closing(SimpleClient(settings, further)))
        yield Index(client, _Builds(client, further).listing).get


def further_indexes(settings: Settings) -> list[str]:
    """Where to look beside the user's indexes. One who has chosen any is sent to no other."""
    if settings.torch_index != "auto":
        return [pypi.as_url(settings.torch_index)]
    return [] if pypi.indexes(settings).urls else _known_to_uv()


def _known_to_uv() -> list[str]:
    """uv has no command that prints the address, but offline it logs what it would have asked."""
    options = ["--offline", "--no-cache", "--no-config", "--verbose", "--torch-backend=cpu"]
    argv = [find_uv_bin(), "pip", "compile", "-", f"--python={sys.executable}", *options]
    log = subprocess.run(argv, input=b"torch", capture_output=True, env={}, cwd="/").stderr
    return re.findall(r"(https://\S+/cpu)/torch/", log.decode(errors="replace"))[:1]


class _Builds:
    def __init__(self, client: SimpleClient, further: list[str]) -> None:
        self._client = client
        self._further = further

    def listing(self, project: str) -> list[Link] | None:
        if project not in PROJECTS:
            return None
        own = list(self._client.listings(project))
        offered = [link for links in (*own, self._elsewhere(project)) for link in links]
        cpu = {link.filename: link for link in offered[::-1] if _local(project, link) == "cpu"}
        if not cpu:
            return None
        dates = _dates(project, offered)
        usual = [link for links in own[:1] for link in links if link.filename not in cpu]
        return [_adjusted(project, link, dates) for link in (*usual, *cpu.values())]

    def _elsewhere(self, project: str) -> list[Link]:
        for index in self._further:
            with suppress(HostError):
                return self._client.listing(index, project, timeout=_PATIENCE)
        self._further = []
        return []


def _local(project: str, link: Link) -> str | None:
    version = version_of(project, link)
    return version.local if version else None


def _dates(project: str, links: list[Link]) -> dict[Version, datetime]:
    """When each release came out, by its plain files."""
    dates: dict[Version, datetime] = {}
    for link in links:
        if (version := version_of(project, link)) and not version.local and link.upload_time:
            dates[version] = min(link.upload_time, dates.get(version, link.upload_time))
    return dates


def _adjusted(project: str, link: Link, dates: dict[Version, datetime]) -> Link:
    version = version_of(project, link)
    if not (version and version.local):
        return link
    link, release = copy(link), Version(version.public)
    if release in dates:
        link.upload_time = dates[release]
    elif not link.upload_time and (earlier := [each for each in dates if each < release]):
        link.upload_time = dates[max(earlier)]
    # "+cu121" sorts after "+cpu". Yanked, it is still there for a project that pins it.
    if version.local != "cpu" and not link.is_yanked:
        link.yank_reason = "CPU builds are preferred"
    return link

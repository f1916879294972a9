"""What uv is about to install, read from its log between resolving and downloading."""

import re
from collections.abc import Iterable

from packaging.utils import canonicalize_name

LOGGING = {"RUST_LOG": "uv_installer::plan=debug"}
"""Makes uv say of each package whether the cache has it."""

_DEBUG = re.compile(r"(?m)^DEBUG .*\n?")
_PLANNED = re.compile(
    r"(?ma)^DEBUG (?:(Identified uncached distribution)|Registry requirement already cached): "
    r"([A-Za-z0-9][\w.-]*)==([0-9][\w.!+]*)$"
)
_BEGUN = re.compile(r"(?ma)^Downloading (\S+) \((\d+(?:\.\d+)?)([KMG])iB\)$")


class Plan:
    """The index's packages that uv has named so far. A build script can add to them at will."""

    def __init__(self, log: str = "", releases: Iterable[tuple[str, str]] = ()) -> None:
        self.releases = set(releases)
        """Each name and version, those for the builds of others too."""
        self.uncached: dict[str, str] = {}
        """Versions, by name."""
        self.begun = 0
        """The whole size of those that uv has started to download. It names none below 1 MiB."""
        self.read(log)

    def read(self, lines: str) -> None:
        """Take in more whole lines."""
        for uncached, name, version in _PLANNED.findall(lines):
            self.releases.add((canonicalize_name(name), version))
            if uncached:
                self.uncached[canonicalize_name(name)] = version
        for name, number, unit in _BEGUN.findall(lines):
            if name in self.uncached:
                self.begun += int(float(number[:12]) * 1024 ** " KMG".index(unit))

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.releases}

    @property
    def pins(self) -> list[str]:
        """Requirements for what the cache lacks."""
        return [f"{name}=={version}" for name, version in self.uncached.items()]


def without_plan(log: str) -> str:
    """The log as uv would have written it unasked."""
    return _DEBUG.sub("", log)

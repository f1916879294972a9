"""Reads the mirror's lists of files and of packages, keeping what a build or a test may lack.

The base's own apt fetches them. So they come from the mirror that apt steps use, and are checked
against its signed Release even where the host has no Debian keyring.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from forkyard.errors import HostError
from forkyard.images import apt, dpkg
from forkyard.images.access import access
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.store import Store

_LIBRARIES = "(usr/)?lib(/(x86_64|aarch64)-linux-gnu)?"
_WANTED = (
    r"(usr/)?s?bin/[^/ ]+",
    r"usr/include/([^/ ]+/){0,3}[^/ ]+\.(h|hh|hpp|hxx)",
    r"usr/include/([^/ ]+/){0,2}[^/. ]+",
    rf"{_LIBRARIES}/lib[^/ ]+\.(a|so[.0-9]*)",
    rf"({_LIBRARIES}|usr/share)/pkgconfig/[^/ ]+\.pc",
    rf"({_LIBRARIES}|usr/share)/[^ ]+(Config|-config)\.cmake",
    rf"{_LIBRARIES}/girepository-1\.0/[^/ ]+\.typelib",
)
# These serve Debian's own interpreter, or a machine of one's own.
_IDLE_SECTIONS = ("python", "debug", "doc", "games", "kernel")

_SCRIPT = """
cat > /etc/apt/apt.conf.d/95contents <<'END'
Acquire::IndexTargets::deb::Contents {
    MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)";
    ShortDescription "Contents-$(ARCHITECTURE)";
    Description "$(RELEASE) Contents-$(ARCHITECTURE)";
    KeepCompressed "true";
    KeepCompressedAs "gz";
};
END
apt-get --quiet -o Acquire::Retries=2 -o Acquire::GzipIndexes=false update --error-on=any
read_all() {
    apt-get indextargets --format '$(FILENAME)' "Identifier: $1" |
        xargs --no-run-if-empty /usr/lib/apt/apt-helper cat-file
}
export LC_ALL=C
read_all Contents | grep -E "$1" > /tmp/contents &
read_all Packages | grep -E '^(Package|Installed-Size|Depends|Recommends):' > /tmp/packages
wait
"""


class File(NamedTuple):
    """A file that a package installs."""

    name: str
    path: str
    package: str


class Package(NamedTuple):
    """What a package costs, and how much it is used."""

    name: str
    kilobytes: int
    needs: str
    """A JSON list, with the first of each dependency's alternatives."""
    dependents: int


def fetch(store: Store) -> tuple[list[File], list[Package]]:
    """Raises a ForkyardError if the mirror doesn't have the lists, or they fail their checks."""
    base = store.index.find("base")
    if base is None:
        raise HostError("The base has not been made.")
    script = ["sh", "-ec", _SCRIPT, "sh", f"^({'|'.join(_WANTED)}) "]
    with (
        access(store.settings) as network,
        apt.relayed_mirror(store.settings, network) as lent,
        Sandbox(store, base.environment, Options(network, files=lent)) as box,
    ):
        dpkg.run(box, "apt-get update", script, store.settings.step_timeout)
        contents, packages = (
            box.read(f"/tmp/{name}").decode(errors="replace") for name in ("contents", "packages")
        )
    if not contents:
        raise HostError("The Debian mirror has no Contents files.")
    return list(_files(contents)), list(_packages(packages))


def _files(contents: str) -> Iterator[File]:
    for line in contents.splitlines():
        path, *rest = line.split()
        for owner in rest[0].split(",") if len(rest) == 1 else ():
            section, _, package = owner.rpartition("/")
            if section not in _IDLE_SECTIONS:
                yield File(path.rpartition("/")[2], f"/{path}", package)


def _packages(listing: str) -> Iterator[Package]:
    fields = {
        paragraph.partition("\n")[0]: dict(re.findall(r"\n([\w-]+): (.*)", paragraph))
        for paragraph in f"\n{listing}".split("\nPackage: ")[1:]
    }
    needs = {name: _names(each.get("Depends", "")) for name, each in fields.items()}
    uses = Counter(name for names in needs.values() for name in names)
    uses.update(name for each in fields.values() for name in _names(each.get("Recommends", "")))
    for name, each in fields.items():
        yield Package(name, int(each.get("Installed-Size", 0)), json.dumps(needs[name]), uses[name])


def _names(relations: str) -> list[str]:
    return re.findall(r"(?:^|, )([\w.+-]+)", relations)

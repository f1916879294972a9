"""A Debian mirror's signed indexes, and the packages that they vouch for."""

import lzma
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from debian.deb822 import Deb822, Release
from debian.debian_support import Version

from forkyard import progress
from forkyard.errors import HostError
from forkyard.host import apt_config
from forkyard.host.debian import Archive, Mirror
from forkyard.host.downloads import Client, Download
from forkyard.images.signatures import Verifier

_REMEDY = "Check the network, or name another mirror in FORKYARD_DEBIAN_MIRROR."


@dataclass(frozen=True)
class Deb:
    """One version of a package, and the archive that offers it."""

    archive: Archive
    fields: Deb822

    @property
    def needs(self) -> list[list[str]]:
        """Its dependencies, each as the names of its alternatives."""
        relations = f"{self.fields.get('Pre-Depends', '')},{self.fields.get('Depends', '')}"
        choices = (re.findall(r"(?:^|\|)\s*([\w.+-]+)", each) for each in relations.split(","))
        return [names for names in choices if names]

    @property
    def provides(self) -> list[str]:
        """The virtual packages that it stands for."""
        return re.findall(r"(?:^|,)\s*([\w.+-]+)", self.fields.get("Provides", ""))


class Catalogue:
    """What a mirror offers for one architecture. Reading it checks every signature and hash."""

    def __init__(self, mirror: Mirror, verifier: Verifier, architecture: str, scratch: Path):
        self._mirror = mirror
        self._verifier = verifier
        self._index = f"main/binary-{architecture}/Packages.xz"
        self._scratch = scratch
        self._paragraphs: dict[str, list[tuple[Archive, str]]] = {}
        for archive in mirror.archives:
            with self._client(archive) as client:
                for suite in archive.suites:
                    self._add(archive, self._fetch_index(client, archive, suite))

    def essential(self) -> list[str]:
        """The packages that every other one takes for granted."""
        return [
            name
            for name, versions in self._paragraphs.items()
            if any("\nEssential: yes" in paragraph for _, paragraph in versions)
        ]

    def closure(self, names: Iterable[str]) -> dict[str, Deb]:
        """The newest of the named packages and of all they need, by name.

        Among alternatives, one that is already chosen wins, and then the first. A stable release
        is consistent at its newest versions, so bounds are left for dpkg to check.
        """
        chosen = {name: self._newest([name]) for name in names}
        pending = list(chosen.values())
        for deb in pending:
            for choices in deb.needs:
                virtual = (name for other in chosen.values() for name in other.provides)
                if chosen.keys().isdisjoint(choices) and set(virtual).isdisjoint(choices):
                    needed = self._newest(choices)
                    chosen[needed.fields["Package"]] = needed
                    pending.append(needed)
        return chosen

    def download(self, debs: dict[str, Deb], folder: Path) -> None:
        """Fetch each package as NAME.deb."""
        for archive in self._mirror.archives:
            with self._client(archive) as client:
                client.download_all(
                    _download(deb, folder / f"{name}.deb")
                    for name, deb in debs.items()
                    if deb.archive == archive
                )

    def _client(self, archive: Archive) -> Client:
        return Client(_REMEDY, login=archive.login, proxy=self._mirror.proxy(archive.url))

    def _fetch_index(self, client: Client, archive: Archive, suite: str) -> str:
        progress.detail(f"Reading the index of {suite}")
        folder = f"{archive.url}/dists/{suite}"
        url = f"{folder}/InRelease"
        release = Release(self._verifier.signed_text(client.get(url), url, self._scratch))
        self._check_release(release, suite, url)
        listed = next((e for e in release.get("SHA256", []) if e["name"] == self._index), None)
        if listed is None:
            raise HostError(f"{url} doesn't list {self._index}.", _REMEDY)
        path = self._scratch / "Packages.xz"
        client.download(
            Download(f"{folder}/{self._index}", path, listed["sha256"], int(listed["size"]))
        )
        return lzma.decompress(path.read_bytes()).decode(errors="replace")

    def _check_release(self, release: Release, suite: str, url: str) -> None:
        """A good signature is not enough: Debian has signed every release that it ever made."""
        if (codename := release.get("Codename")) != suite:
            raise HostError(f"{url} describes {codename}, not {suite}.", _REMEDY)
        lenient = any(
            apt_config.is_false(self._mirror.options.get(f"acquire::check-{what}", ""))
            for what in ("valid-until", "date")
        )
        if (expiry := release.get("Valid-Until")) and not lenient:
            moment = parsedate_to_datetime(expiry)
            if moment.replace(tzinfo=moment.tzinfo or UTC) < datetime.now(UTC):
                raise HostError(f"{url} expired on {expiry}.", "Check the clock and the mirror.")

    def _add(self, archive: Archive, index: str) -> None:
        # Of some 60,000 paragraphs only a hundred are wanted, so each is parsed on demand.
        for paragraph in index.split("\n\n"):
            if match := re.search(r"(?m)^Package: (\S+)", paragraph):
                self._paragraphs.setdefault(match[1], []).append((archive, paragraph))

    def _newest(self, choices: list[str]) -> Deb:
        for name in choices:
            versions = [Deb(where, Deb822(text)) for where, text in self._paragraphs.get(name, [])]
            if versions:
                return max(versions, key=lambda deb: Version(deb.fields["Version"]))
        raise HostError(f"The Debian mirror has no package {' or '.join(choices)}.", _REMEDY)


def _download(deb: Deb, path: Path) -> Download:
    url = f"{deb.archive.url}/{deb.fields['Filename']}"
    return Download(url, path, deb.fields["SHA256"], int(deb.fields["Size"]))

"""Gets the files of pinned packages: from a bundle, the cache, or the user's own mirrors."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from unearth import Link

from forkyard import progress
from forkyard.errors import HostError
from forkyard.host import debian, urls
from forkyard.host.debian import Archive, Mirror
from forkyard.host.downloads import Client, Refused
from forkyard.host.simple import SimpleClient
from forkyard.images import python_torch, torch_relay
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Package
from forkyard.store.workspace import Workspace

PACKAGES = "packages"
"""A bundle's folder for them."""

_AT_ONCE = 8
_GONE = (403, 404, 410)
_SNAPSHOT = "For Debian's, name a snapshot archive in FORKYARD_DEBIAN_SNAPSHOT."


class Unavailable(StepFailed):
    """Some packages are no longer to be had."""

    def __init__(self, packages: Sequence[Package]) -> None:
        names = ", ".join(f"{p.name} {p.version} ({p.kind}: {p.file or '?'})" for p in packages)
        hint = f" {_SNAPSHOT}" * any(each.kind == "debian" for each in packages)
        cause = f"No longer to be had with the locked hash: {names}.{hint}"
        super().__init__(cause, cause)


class Depot(ExitStack):
    """`archives` are Debian's addresses for where the user has none. Threads may share it."""

    def __init__(self, workspace: Workspace, archives: Sequence[str], bundle: Path | None) -> None:
        super().__init__()
        self._workspace, self._settings = workspace, workspace.store.settings
        self._archives, self._bundle = archives, bundle

    def __enter__(self) -> Self:
        return self

    def files(self, packages: Iterable[Package]) -> dict[Package, Path]:
        """Each under its own name. Raises Unavailable with all that are gone or have changed."""
        found = {each: self._at_hand(each) for each in packages if each.file}
        if lacking := [each for each, path in found.items() if path is None]:
            progress.step(f"Downloading {len(lacking)} pinned packages")
            self._connect({each.kind for each in lacking})
            with ThreadPoolExecutor(_AT_ONCE) as threads:
                found |= zip(lacking, threads.map(self._download, lacking), strict=True)
        if gone := [each for each, path in found.items() if path is None]:
            raise Unavailable(gone)
        return {each: path for each, path in found.items() if path}

    def links(self, packages: Sequence[Package]) -> list[list[Link]]:
        """What the Python indexes offer for each."""
        self._connect({"python"})
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return list(threads.map(self._links, packages))

    def hash_of(self, link: Link) -> str:
        """For an index that gives none."""
        return self._save(link, self._workspace.new_path())

    def _at_hand(self, package: Package) -> Path | None:
        if self._bundle:
            path = self._bundle / PACKAGES / name_of(package)
            if path.is_file() and _hash(path) == package.hash:
                return path
        return path if (path := self._cached(package)).is_file() else None

    def _cached(self, package: Package) -> Path:
        # By kind, so that a file from one registry never passes for another's.
        folder = self._workspace.store.cache(PACKAGES) / _registry(package.kind)
        return folder / package.hash.partition(":")[2] / name_of(package)

    def _connect(self, kinds: set[str]) -> None:
        """Before the threads, which would each make their own."""
        for kind in kinds:
            getattr(self, f"_{_registry(kind)}")

    def _download(self, package: Package) -> Path | None:
        (path := self._cached(package)).parent.mkdir(parents=True, exist_ok=True)
        if package.kind == "debian":
            places = list(self._debian_places(package))
        elif package.kind == "conda":
            places = [(self._conda[0], f"{self._conda[1]}/{quote(package.file)}")]
        else:
            return self._from_index(package, path)
        # A later place may have it though an earlier can't be reached.
        trouble = None
        for client, url in places:
            try:
                if self._fetch(client, url, package, path):
                    return path
            except HostError as error:
                trouble = error
        if trouble:
            raise trouble
        return None

    def _fetch(self, client: Client, url: str, package: Package, path: Path) -> bool:
        draft = self._workspace.new_path()
        if url.startswith("file:"):
            if not os.path.isfile(source := unquote(urlsplit(url).path)):
                return False
            shutil.copyfile(source, draft)
        else:
            try:
                with draft.open("xb") as file:
                    client.fetch(url, file, self._settings.max_image_bytes)
            except Refused as error:
                if error.status in _GONE:
                    return False
                raise
        if _hash(draft) != package.hash:
            return False
        draft.replace(path)
        return True

    def _from_index(self, package: Package, path: Path) -> Path | None:
        for link in self._links(package):
            draft = self._workspace.new_path()
            if link.filename == package.file and self._save(link, draft) == package.hash:
                return draft.replace(path)
        return None

    def _save(self, link: Link, path: Path) -> str:
        with self._python[0].open(link) as body, path.open("xb") as file:
            file.writelines(body.chunks)
        return _hash(path)

    def _links(self, package: Package) -> list[Link]:
        client, further = self._python
        is_torchs = package.name in python_torch.PROJECTS and package.version.endswith("+cpu")
        indexes = (*client.urls, *(further if is_torchs else ()))
        return [link for index in indexes for link in client.listing(index, package.name)]

    def _debian_places(self, package: Package) -> Iterator[tuple[Client, str]]:
        is_security, file = package.file.startswith("pool/updates/"), quote(package.file)
        archives, snapshot = self._debian
        # The security archive, if there is one, is the second.
        for client, url in archives[-1:] if is_security else archives[:1]:
            yield client, f"{url}/{file}"
        if template := self._settings.debian_snapshot.rstrip("/"):
            day = quote(package.origin.replace("-", ""), safe="")
            url = template.replace("{archive}", "debian-security" if is_security else "debian")
            yield snapshot, f"{urls.without_login(url).replace('{date}', f'{day}T235959Z')}/{file}"

    @cached_property
    def _debian(self) -> tuple[list[tuple[Client, str]], Client]:
        remedy = "Check the network, or name a Debian mirror in FORKYARD_DEBIAN_MIRROR."
        official = tuple(Archive(url, ()) for url in self._archives if debian.is_official(url))
        mirror = debian.find_mirror(self._settings) or Mirror(official, {})
        if not (mirror.archives or self._settings.debian_snapshot):
            raise HostError("This machine names no Debian mirror.", remedy)
        archives = [
            (self.enter_context(Client(remedy, login=a.login, proxy=mirror.proxy(a.url))), a.url)
            for a in mirror.archives
        ]
        login = urls.login(self._settings.debian_snapshot)
        return archives, self.enter_context(Client("Check FORKYARD_DEBIAN_SNAPSHOT.", login=login))

    @cached_property
    def _conda(self) -> tuple[Client, str]:
        import rattler

        url = str(rattler.Channel(self._settings.conda_channel).base_url).rstrip("/")
        remedy = "Check the network, or name a mirror in FORKYARD_CONDA_CHANNEL."
        return self.enter_context(Client(remedy, login=urls.login(url))), urls.without_login(url)

    @cached_property
    def _python(self) -> tuple[SimpleClient, list[str]]:
        is_off = self._settings.torch_index == "none"
        further = [] if is_off else torch_relay.further_indexes(self._settings)
        return self.enter_context(closing(SimpleClient(self._settings, further))), further


def _registry(kind: str) -> str:
    return kind if kind in ("debian", "conda") else "python"


def name_of(package: Package) -> str:
    """That of its file."""
    return package.file.rpartition("/")[2]


def put(file: Path | bytes, path: Path) -> None:
    """Make a file that anyone may read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(file, bytes):
        path.write_bytes(file)
    else:
        shutil.copyfile(file, path)
    path.chmod(0o755 if isinstance(file, Path) and os.access(file, os.X_OK) else 0o644)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"

"""Reads images from disk: OCI layouts and what `docker save` writes, as folders or tar files."""

import hashlib
import io
import posixpath
import tarfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

from forkyard.errors import InputError
from forkyard.host.paths import inside
from forkyard.linux.unpacking import Member
from forkyard.oci import documents
from forkyard.oci.documents import Descriptor, Found, Manifest, Platform, Saved, decode, digest_of
from forkyard.oci.layers import Allowance, is_compressed
from forkyard.store.workspace import Workspace

_LONGEST_DOCUMENT = 16 * 2**20
_KINDS = "Give an OCI layout or archive, or what `docker save` writes."

_Choice = TypeVar("_Choice")


@contextmanager
def opened(workspace: Workspace, path: Path, tag: str, platform: Platform) -> Iterator[Found]:
    """The image that has the tag, if one is given, or else the only one."""
    with ExitStack() as stack:
        try:
            files = _Files(path, _opener(workspace, path, stack))
            if files.has("index.json"):
                yield _from_layout(files, tag, platform)
            elif files.has("manifest.json"):
                yield _from_docker(files, tag)
            else:
                raise InputError(f"{path} has neither an index.json nor a manifest.json.", _KINDS)
        except tarfile.TarError as error:
            raise InputError(f"{path} is not a whole tar file: {error}.", _KINDS) from error


class _Files:
    def __init__(self, path: Path, opener: Callable[[str], BinaryIO | None]) -> None:
        self.path, self._opener = path, opener

    def has(self, name: str) -> bool:
        if file := self._opener(name):
            file.close()
        return file is not None

    def open(self, name: str) -> BinaryIO:
        if (file := self._opener(posixpath.normpath(name))) is None:
            raise InputError(f"{self.path} is damaged: it lacks {name}.")
        return file

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read(_LONGEST_DOCUMENT)

    def blob(self, blob: Descriptor) -> bytes:
        if digest_of(content := self.read(_place(blob))) != blob.digest:
            raise InputError(f"{self.path} is damaged: {_place(blob)} doesn't match its digest.")
        return content

    def layers(self, names: Sequence[str], first: int) -> Generator[BinaryIO, None, None]:
        for name in names[first:]:
            with self.open(name) as file:
                folder, _, sha256 = name.rpartition("/")
                if folder == "blobs/sha256" and _sha256(file) != sha256:
                    raise InputError(f"{self.path} is damaged: {name} doesn't match its digest.")
                yield file


def _from_layout(files: _Files, tag: str, platform: Platform) -> Found:
    label = str(files.path)
    index = decode(files.read("index.json"), Manifest, label)
    named = [(_names(entry), entry) for entry in index.manifests or ()]
    name, index.manifests = _select(named, tag, label)
    manifest = documents.choose(label, index, platform, files.blob)
    assert manifest.config
    layers = list(map(_place, manifest.layers or ()))
    return Found(name, files.blob(manifest.config), partial(files.layers, layers))


def _from_docker(files: _Files, tag: str) -> Found:
    label = str(files.path)
    entries = decode(files.read("manifest.json"), list[Saved], label)
    name, (saved, *_) = _select([(each.repo_tags or [], each) for each in entries], tag, label)
    config, named = files.read(saved.config), Path(saved.config).stem
    if len(named) == 64 and digest_of(config) != f"sha256:{named}":
        raise InputError(f"{label} is damaged: {saved.config} doesn't match its digest.")
    return Found(name, config, partial(files.layers, saved.layers))


def _names(entry: Descriptor) -> list[str]:
    notes = entry.annotations or {}
    return [notes[key] for key in (documents.FULL_NAME, documents.TAG) if key in notes]


def _select(
    named: list[tuple[list[str], _Choice]], tag: str, label: str
) -> tuple[str, list[_Choice]]:
    """An image's name, if it has one, and its entries: more than one for several platforms."""
    endings = f"/{tag}", f":{tag}", f"/{tag}:latest"
    chosen = [
        (names, entry)
        for names, entry in named
        if not tag or any(f"/{name}".endswith(endings) for name in names)
    ]
    if len({tuple(names) for names, _ in chosen}) != 1:
        offered = ", ".join(dict.fromkeys(names[0] for names, _ in named if names)) or "none"
        problem = "several images" if chosen else f"no image {tag}".strip()
        raise InputError(f"{label} holds {problem}.", f"Give {label}:NAME. Its names: {offered}.")
    name = next((each for each in chosen[0][0] if ":" in each), "")
    return name, [entry for _, entry in chosen]


def _place(blob: Descriptor) -> str:
    return f"blobs/sha256/{blob.sha256}"


def _sha256(file: BinaryIO) -> str:
    return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()


def _opener(workspace: Workspace, path: Path, stack: ExitStack) -> Callable[[str], BinaryIO | None]:
    if path.is_dir():
        return partial(_in_folder, path)
    file: BinaryIO = stack.enter_context(path.open("rb"))
    if not file.seekable():
        raise InputError(f"{path} is not a file.", "Save the image in one first.")
    if is_compressed(file):  # Its members are not read in order.
        chunks = Allowance(workspace.store, str(path)).chunks(file)
        file = stack.enter_context(workspace.new_path().open("x+b"))
        file.writelines(chunks)
        file.seek(0)
    archive = tarfile.TarFile(fileobj=file, tarinfo=Member)
    members = {posixpath.normpath(member.name): member for member in archive}
    return partial(_in_archive, archive, members)


def _in_folder(root: Path, name: str) -> BinaryIO | None:
    path = inside(root, root / name)
    return path.open("rb") if path and path.is_file() else None


def _in_archive(
    archive: tarfile.TarFile, members: dict[str, tarfile.TarInfo], name: str
) -> BinaryIO | None:
    try:
        return cast(BinaryIO | None, archive.extractfile(members[name]))
    except (KeyError, RecursionError):  # Or a link that leads nowhere, or in a circle.
        return None

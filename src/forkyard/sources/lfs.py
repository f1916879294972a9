"""Git LFS pointers, read without git-lfs."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from forkyard.sources.git import Repository

_POINTER = re.compile(r"version \S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n?")
_MAX_POINTER = 1024


class Pointer(NamedTuple):
    """What a commit holds in place of a large file."""

    sha256: str
    size: int

    def stored_in(self, repository: Repository) -> Path | None:
        name = self.sha256
        path = repository.common_dir / "lfs/objects" / name[:2] / name[2:4] / name
        return path if path.is_file() else None

    def describes(self, path: Path) -> bool:
        if path.is_symlink() or not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def count(repository: Repository) -> int:
    """How many large files a repository holds."""
    return sum(1 for _ in repository.common_dir.glob("lfs/objects/*/*/*"))


def pointers(staged: Repository) -> dict[str, Pointer]:
    """The pointers in the HEAD of a repository whose index matches it, by path."""
    if not (paths := set(staged.records("ls-files", "-z", "--", ":(attr:filter=lfs)"))):
        return {}
    small = {
        path: entry.id
        for path, entry in staged.entries("HEAD").items()
        if path in paths and entry.mode.startswith("100") and entry.size <= _MAX_POINTER
    }
    texts = _read_blobs(staged, list(small.values()))
    matches = zip(small, map(_POINTER.fullmatch, texts), strict=True)
    return {path: Pointer(match[1], int(match[2])) for path, match in matches if match}


def _read_blobs(repository: Repository, ids: list[str]) -> list[str]:
    # No small file can hold a random line by chance, so one separates them.
    mark = os.urandom(16).hex()
    request = "".join(f"{blob}\n" for blob in ids).encode()
    output = repository.run("cat-file", f"--batch={mark}", stdin=request)
    return [text.removesuffix("\n") for text in output.split(f"{mark}\n")[1:]]

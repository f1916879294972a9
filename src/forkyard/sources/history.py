"""The `.git` of a staged tree: one commit's past, and nothing of the host or of later work."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from forkyard.sources.dates import moment
from forkyard.sources.git import Repository
from forkyard.sources.source import normalise

# Layers change the inode numbers, owners and ctimes that git would otherwise compare.
_CONFIG = """\
[core]
\tcheckStat = minimal
\ttrustctime = false
"""


class History(NamedTuple):
    """A commit with the tags that lead up to it and the commits where its past is cut off."""

    commit: str
    tags: dict[str, str]
    shallow: list[str]

    @classmethod
    def of(cls, repository: Repository, commit: str) -> "History":
        return cls(commit, repository.tags(commit), repository.shallow_commits())


def write_history(origin: Repository, history: History, into: Path) -> Repository:
    """Make `into` a repository whose HEAD and index are the commit. No file is checked out."""
    staged = Repository(into / ".git", into, isolated=True)
    algorithm = "sha256" if len(history.commit) == 64 else "sha1"
    staged.run("init", "-q", "--template=", "-b", "main", f"--object-format={algorithm}")
    with (staged.git_dir / "config").open("a") as config:
        config.write(_CONFIG)
    _copy_objects(origin, staged, [history.commit, *history.tags.values()])
    if cut := [commit for commit in history.shallow if staged.commit(commit)]:
        (staged.git_dir / "shallow").write_bytes(_lines(cut))
    tags = (f"{target} {name}" for name, target in history.tags.items())
    (staged.git_dir / "packed-refs").write_bytes(_lines(tags))
    (staged.git_dir / "refs/heads/main").write_bytes(_lines([history.commit]))
    staged.run("read-tree", history.commit)
    return staged


def settle(staged: Repository, large_files: Iterable[str], config: Mapping[str, str]) -> None:
    """Record the files now in the tree in its index, so that only real changes show as changes.

    `large_files` are those that hold exactly what their LFS pointers stand for.
    """
    for key, value in config.items():
        staged.run("config", key, value)
    normalise(staged.git_dir.parent)
    staged.run("update-index", "-q", "--ignore-submodules", "--ignore-missing", "--refresh")
    if paths := b"".join(os.fsencode(path) + b"\0" for path in large_files):
        # The sandbox has no git-lfs. Paired with the files' sizes and times, pointers look clean.
        as_committed = {"filter.lfs.clean": "git cat-file blob HEAD:%f"}
        staged.run("update-index", "-z", "--stdin", stdin=paths, config=as_committed)


def last_change(tree: Path, path: str) -> datetime | None:
    """When a file of a staged tree was last committed, if the tree has a history."""
    if not (tree / ".git").is_dir():
        return None
    staged = Repository(tree / ".git", isolated=True)
    found = staged.ask("rev-list", "-1", "--timestamp", "HEAD", "--", f":(literal){path}")
    return moment(int(found.split()[0])) if found else None


def _copy_objects(origin: Repository, staged: Repository, tips: list[str]) -> None:
    # Given a file name, pack-objects would write its draft into the user's repository.
    with tempfile.TemporaryFile(dir=staged.git_dir) as pack:
        options = ["--quiet", "--revs", "--stdout", "--delta-base-offset"]
        options += ["--missing=allow-any"] if origin.is_partial else []
        origin.run("pack-objects", *options, stdin=_lines(tips), stdout=pack)
        pack.seek(0)
        promise = ["--promisor"] if origin.is_partial else []
        staged.run("index-pack", "--stdin", *promise, stdin=pack)


def _lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))

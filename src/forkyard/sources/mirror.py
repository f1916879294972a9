"""Bare copies of remote repositories, fetched with the user's own git and credentials."""

import fcntl
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forkyard import progress
from forkyard.errors import ForkyardError, HostError, InputError
from forkyard.host.urls import redact
from forkyard.sources.git import GitError, Repository, gist, unknown_revision
from forkyard.sources.source import fingerprint

_FULL_HASH = re.compile(r"[0-9a-fA-F]{40}")
_DEFAULT_BRANCH = "refs/forkyard/default"
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised|invalid refspec")
_NO_SUCH_REPOSITORY = re.compile(
    r"repository.* not found|not appear to be a git|is this a git repo|could not be found"
    r"|could not read (username|password)|authentication failed|permission denied \("
    r"|returned error: 40[134]|is not a git command|unable to find remote helper|not allowed",
    re.IGNORECASE,
)


class Mirror:
    """The cached copy of the repository at `url`. The URL itself is never written down."""

    def __init__(self, url: str, cache: Path) -> None:
        self._url = url
        self.label = redact(url)
        self.repository = Repository(cache / "git" / fingerprint(self.label))
        self._unfinished = self.repository.git_dir / "unfinished"

    def resolve(self, rev: str) -> str:
        """The commit that `rev` names now. Only a full hash that is here needs no network."""
        if _FULL_HASH.fullmatch(rev) and self._holds(rev):
            return rev.lower()
        rev = re.sub(r"^HEAD(?=$|[~^])", _DEFAULT_BRANCH, rev)
        with self._locked():
            progress.step(f"Fetching {self.label}")
            if rev.startswith(_DEFAULT_BRANCH):
                fetched = self._fetch(*_BRANCHES_AND_TAGS, f"+HEAD:{_DEFAULT_BRANCH}")
                commit = self.repository.commit(rev) if fetched else None
            else:
                self._fetch(*_BRANCHES_AND_TAGS)
                commit = self._find(rev)
        if commit is None:
            raise unknown_revision(rev.replace(_DEFAULT_BRANCH, "HEAD"), self.label)
        return commit

    def fetch_large_files(self, commit: str) -> None:
        """Download the LFS objects of `commit`."""
        if not shutil.which("git-lfs"):
            raise HostError(f"{self.label} keeps files in Git LFS.", "Install git-lfs.")
        with self._locked():
            progress.step(f"Fetching the LFS files of {self.label}")
            # In a bare repository, git-lfs reads .lfsconfig from HEAD.
            self.repository.run("update-ref", "--no-deref", "HEAD", commit)
            try:
                self._online("lfs", "fetch", "--include=", "--exclude=", "origin", commit)
            except GitError as error:
                raise self._unreachable(error) from None

    def _holds(self, commit: str) -> bool:
        """Whether `commit` is here with all its past, which a ref shows, and all its tags."""
        if not self.repository.git_dir.exists() or self.repository.commit(commit) != commit.lower():
            return False
        if self._unfinished.exists():
            return False
        return self.repository.ask("rev-list", "-1", commit, "--not", "--all", "--") == ""

    def _find(self, rev: str) -> str | None:
        commit = self.repository.commit(rev) or self.repository.commit(rev.removeprefix("origin/"))
        if commit or not re.fullmatch(r"\w[\w./-]*", rev):
            return commit
        # A pull request's commits are on no branch, and must be asked for by name.
        kept = f"refs/forkyard/asked/{fingerprint(rev)}"
        return self.repository.commit(kept) if self._fetch(f"+{rev}:{kept}") else None

    def _fetch(self, *refspecs: str) -> bool:
        """Returns False if the remote lacks a ref that was asked for."""
        options = ("--quiet", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head")
        # Git writes refs one by one, so an interrupted fetch may have left out some tags.
        self._unfinished.touch()
        try:
            self._online("fetch", *options, "--no-recurse-submodules", "origin", *refspecs)
        except GitError as error:
            self._unfinished.unlink()
            if _NO_SUCH_REF.search(error.complaint):
                return False
            raise self._unreachable(error) from None
        self._unfinished.unlink()
        return True

    def _online(self, *arguments: str) -> None:
        config = {
            "remote.origin.url": self._url,
            # One pack appears whole or not at all, unlike loose objects.
            "fetch.unpackLimit": "1",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "120",
            "lfs.storage": "lfs",
        }
        self.repository.run(*arguments, config=config, online=True)

    def _unreachable(self, error: GitError) -> ForkyardError:
        cause = f"Can't fetch {self.label}: {gist(error.complaint)}"
        if _NO_SUCH_REPOSITORY.search(error.complaint):
            return InputError(cause, "Check the address, and that `git clone` of it works for you.")
        return HostError(cause, "Check the address and the network, then try again.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        folder = self.repository.git_dir
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _create(folder)
            # We are the only writer, so these were left by one that was killed.
            for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
                for stale in folder.glob(pattern):
                    stale.unlink(missing_ok=True)
            yield


def _create(folder: Path) -> None:
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    Repository(draft, isolated=True).run("init", "--quiet", "--bare", "--template=")
    draft.rename(folder)

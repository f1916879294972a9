"""A commit as a source, with its submodules and LFS files."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from forkyard import progress
from forkyard.errors import ForkyardError, InputError
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.sources import lfs
from forkyard.sources.git import SUBMODULE, Entry, Repository, open_repository, unknown_revision
from forkyard.sources.history import History, settle, write_history
from forkyard.sources.limits import Allowance
from forkyard.sources.mirror import Mirror
from forkyard.sources.source import Source, fingerprint, safe_name

REMOTE = re.compile(r"(?!file:)([A-Za-z][\w+.-]*://|([^/@:]+@)?(\w[\w.-]*|\[[\w:]+\]):(?!:))")


@dataclass(frozen=True)
class Checkout:
    """A commit in a repository on this machine, which is a mirror if `url` is set."""

    repository: Repository
    commit: str
    url: str | None = None

    @classmethod
    def remote(cls, url: str, rev: str, cache: Path) -> "Checkout":
        mirror = Mirror(url, cache)
        return cls(mirror.repository, mirror.resolve(rev), url)

    @classmethod
    def local(cls, repository: Repository, rev: str) -> "Checkout":
        # In a fresh clone, most branches exist only under the remote's name.
        if commit := repository.commit(rev) or repository.commit(f"origin/{rev}"):
            return cls(repository, commit)
        raise unknown_revision(rev, str(repository.work_tree or repository.git_dir))

    def upstream(self) -> str:
        """Where the repository came from, or else where it is."""
        location = str(self.repository.work_tree or self.repository.git_dir)
        return self.url or self.repository.ask("config", "remote.origin.url") or location


def from_commit(
    checkout: Checkout, *, reference: str, subfolder: str = "", cache: Path, settings: Settings
) -> Source:
    """The commit's tree with its history, or only the files of one `subfolder`."""
    history = History.of(checkout.repository, checkout.commit)
    large = 0 if checkout.url else lfs.count(checkout.repository)
    absent = _Writer(cache, Allowance(reference, settings)).unreachable_submodules(checkout)

    def write(into: Path) -> None:
        writer = _Writer(cache, Allowance(reference, settings), absent)
        if subfolder:
            writer.write_subfolder(checkout, history, subfolder, into)
        else:
            writer.write(checkout, history, into)

    title = re.split(r"[/:]", reference.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    return Source(
        name=safe_name(unquote(title)),
        reference=reference,
        revision=checkout.commit,
        date=checkout.repository.date(checkout.commit),
        date_source=f"commit {checkout.commit[:12]}",
        digest=fingerprint("commit", history, subfolder, absent, large),
        write=write,
    )


@dataclass
class _Writer:
    cache: Path
    allowance: Allowance
    absent: tuple[str, ...] = ()
    """The commits of submodules that are left empty."""

    def unreachable_submodules(self, checkout: Checkout) -> tuple[str, ...]:
        """A local clone is built without the submodules that neither it nor the network has."""
        repository, absent = checkout.repository, []
        declared = {} if checkout.url else _declared_submodules(repository, checkout.commit)
        entries = repository.entries(checkout.commit) if declared else {}
        for path, entry in entries.items():
            if entry.mode == SUBMODULE and REMOTE.match(declared.get(path, {}).get("url", "")):
                try:
                    self._submodule(checkout, path, entry.id, declared[path])
                except ForkyardError as error:
                    progress.warn(f"Leaving {path} empty. {error.cause}")
                    absent.append(entry.id)
        return tuple(absent)

    def write(self, checkout: Checkout, history: History, into: Path) -> None:
        entries = checkout.repository.entries(checkout.commit)
        for entry in entries.values():
            self.allowance.spend(entry.size)
        staged = write_history(checkout.repository, history, into)
        _check_out(staged, entries)
        pointers = lfs.pointers(staged)
        self._write_large_files(checkout, pointers, into)
        modules = {path: entry.id for path, entry in entries.items() if entry.mode == SUBMODULE}
        declared = _declared_submodules(staged, "HEAD") if modules else {}
        for path, commit in modules.items():
            if commit in self.absent:
                continue
            if module := self._submodule(checkout, path, commit, declared.get(path, {})):
                self.write(module, History.of(module.repository, commit), _inside(into, path))
        settle(staged, pointers, {})

    def write_subfolder(self, checkout: Checkout, history: History, path: str, into: Path) -> None:
        with tempfile.TemporaryDirectory(dir=into.parent) as whole:
            self.write(checkout, history, Path(whole))
            _inside(Path(whole), path).replace(into)

    def _write_large_files(
        self, checkout: Checkout, pointers: dict[str, lfs.Pointer], into: Path
    ) -> None:
        for pointer in pointers.values():
            self.allowance.spend(pointer.size, files=0)
        stores = [checkout.repository]
        if not all(pointer.stored_in(checkout.repository) for pointer in pointers.values()):
            try:
                mirror = Mirror(checkout.upstream(), self.cache)
                mirror.fetch_large_files(mirror.resolve(checkout.commit))
                stores.append(mirror.repository)
            except ForkyardError as error:
                if checkout.url:
                    raise
                progress.warn(f"LFS files that the clone lacks stay pointers. {error.cause}")
                pointers = {k: v for k, v in pointers.items() if v.stored_in(checkout.repository)}
        for path, pointer in pointers.items():
            stored = next(filter(None, map(pointer.stored_in, stores)), None)
            if stored is None or not pointer.describes(stored):
                raise InputError(
                    f"The LFS content of {path} is missing or damaged.",
                    "Run `git lfs push --all` from a clone that has it.",
                )
            shutil.copyfile(stored, _inside(into, path))

    def _submodule(
        self, parent: Checkout, path: str, commit: str, declared: dict[str, str]
    ) -> Checkout | None:
        if parent.url is None:
            for repository in _local_copies(parent.repository, path, declared.get("name", path)):
                if repository.commit(commit):
                    return Checkout(repository, commit)
        if "url" not in declared or declared.get("update") == "none":
            progress.warn(f"Leaving {path} empty: .gitmodules gives no URL to fetch for it.")
            return None
        url = _join(parent.upstream(), declared["url"])
        if REMOTE.match(url):
            return Checkout.remote(url, commit, self.cache)
        # A stranger's repository must not pull the user's other repositories into a sandbox.
        if parent.url is None and (found := open_repository(local_path(url))):
            return Checkout.local(found, commit)
        raise InputError(
            f"The submodule {path} is at {redact(url)}, which can't be fetched from here.",
            "Clone the repository with its submodules, and build that folder.",
        )


def _check_out(staged: Repository, entries: dict[str, Entry]) -> None:
    """A partial clone may lack a few large files. One that lacks more has to fetch them."""
    listing = ("rev-list", "--objects", "--no-walk", "--missing=print", "HEAD")
    words = set(staged.run(*listing).split()) if staged.is_partial else set()
    lacking = [path for path, entry in entries.items() if f"?{entry.id}" in words]
    if len(lacking) * 2 > len(entries):
        raise InputError(
            "That partial clone has not fetched most of the commit's files.",
            "Check the commit out in it once, or give its URL.",
        )
    if lacking:
        named = ", ".join(lacking[:3]) + (f" and {len(lacking) - 3} more" if lacking[3:] else "")
        progress.warn(f"Leaving out what the partial clone has not fetched: {named}")
        paths = b"".join(os.fsencode(path) + b"\0" for path in lacking)
        staged.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=paths)
    staged.run("checkout-index", "--all")


def local_path(url: str) -> Path:
    """The path that a `file:` URL, or a plain path, names."""
    return Path(unquote(urlsplit(url).path) if url.startswith("file:") else url).absolute()


def _inside(top: Path, path: str) -> Path:
    """A checked-out path, which a crafted commit could have routed through a link."""
    target = top / path
    if target.resolve() != top.resolve() / path or not target.exists():
        raise InputError(f"That commit has no plain path {path!r}.", "Choose another revision.")
    return target


def _declared_submodules(repository: Repository, commit: str) -> dict[str, dict[str, str]]:
    """The sections of .gitmodules, by path."""
    sections: dict[str, dict[str, str]] = {}
    blob = f"--blob={commit}:.gitmodules"
    listing = repository.ask("config", "-z", "--no-includes", blob, "--list")
    for record in (listing or "").split("\0"):
        key, _, value = record.partition("\n")
        name, _, option = key.removeprefix("submodule.").rpartition(".")
        sections.setdefault(name, {})[option] = value
        sections[name]["name"] = name
    return {section["path"]: section for section in sections.values() if "path" in section}


def _local_copies(parent: Repository, path: str, name: str) -> list[Repository]:
    folders = [parent.work_tree / path] if parent.work_tree else []
    if ".." not in name.split("/"):
        folders.append(parent.common_dir / f"modules/{name}")
    return [repository for folder in folders if (repository := open_repository(folder))]


def _join(base: str, url: str) -> str:
    """Resolve a submodule's URL as git does: each `../` drops one part of the parent's."""
    if not url.startswith(("./", "../")):
        return url
    root = re.match(r"[\w+.-]+://[^/]*/|[^/]*:|/|", base)
    prefix = root[0] if root else ""
    parts = base.removeprefix(prefix).rstrip("/").split("/")
    for part in url.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return prefix + "/".join(parts)

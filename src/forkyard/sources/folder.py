"""A folder as it stands, uncommitted changes included, as a source. It is only ever read."""

import hashlib
import os
import shutil
import stat
import time
from datetime import datetime
from pathlib import Path

import msgspec

from forkyard import progress
from forkyard.errors import InputError
from forkyard.host.settings import Settings, home
from forkyard.sources import dates, lfs
from forkyard.sources.git import Repository, open_repository
from forkyard.sources.history import History, settle, write_history
from forkyard.sources.limits import Allowance
from forkyard.sources.listing import Lister, Listing, ls_files
from forkyard.sources.memo import Memo, stamp
from forkyard.sources.source import Source, fingerprint, safe_name

# Without these, a checkout made on or for Windows would show every file as changed.
_CHECKOUT_OPTIONS = r"^core\.(autocrlf|eol|filemode|symlinks)$"
_SETTLING_SECONDS = 2


class _Hashes(msgspec.Struct):
    by_stamp: dict[tuple[int, int, int, int], str]


def from_folder(root: Path, *, cache: Path, settings: Settings) -> Source:
    """The project's files in `root`, with the history of each repository among them."""
    lister = Lister(
        root, {home(settings).resolve(), cache.resolve()}, Allowance(str(root), settings)
    )
    repository = _governing_repository(root)
    listing = lister.versioned(repository) if repository else lister.plain()
    if not listing.files:
        raise InputError(f"There is no project in {root}: it has no files.", "Check the path.")
    commit = repository.commit("HEAD") if repository else None
    if repository and commit:
        date, date_source = _date_of_work(root, listing, repository, commit)
    else:
        date, date_source = _date_of_files(listing)
    histories = {
        folder: (History.of(inner, head), _checkout_options(inner))
        for folder, inner in listing.repositories.items()
        if (head := inner.commit("HEAD"))
    }

    def write(into: Path) -> None:
        _copy(root, listing, into)
        for folder, (history, options) in histories.items():
            _add_history(listing.repositories[folder], history, options, into / folder)

    return Source(
        name=safe_name(root.name),
        reference=str(root),
        revision=commit,
        date=date,
        date_source=date_source,
        digest=fingerprint("folder", _contents(root, listing, cache), listing.folders, histories),
        write=write,
    )


def enclosing_repository(folder: Path) -> Repository | None:
    """The nearest repository whose work tree holds `folder`."""
    found = map(open_repository, (folder, *folder.parents))
    return next((repository for repository in found if repository and repository.work_tree), None)


def _governing_repository(root: Path) -> Repository | None:
    """A repository above `root` counts only if it tracks something there."""
    repository = enclosing_repository(root)
    if repository is None or (repository.work_tree != root and not shutil.which("git")):
        return None
    if not repository.ask("rev-parse", "--git-dir"):
        progress.warn(f"git can't open {repository.git_dir}, so {root} is read as a plain folder.")
        return None
    is_tracked = repository.work_tree == root or any(ls_files(repository, root, "--cached"))
    return repository if is_tracked else None


def _checkout_options(repository: Repository) -> dict[str, str]:
    lines = (repository.ask("config", "--get-regexp", _CHECKOUT_OPTIONS) or "").splitlines()
    return {key: value or "true" for key, _, value in (line.partition(" ") for line in lines)}


def _date_of_work(
    root: Path, listing: Listing, repository: Repository, commit: str
) -> tuple[datetime, str]:
    """The commit's date, so that edits keep their dependencies; later if a manifest changed."""
    committed = repository.date(commit), f"commit {commit[:12]}"
    prefix = root.relative_to(repository.work_tree or root)
    entries = repository.entries(commit)
    inner = tuple(filter(None, listing.repositories))
    changed = {}
    for path, status in listing.files.items():
        is_own_file = stat.S_ISREG(status.st_mode) and not path.startswith(inner)
        if is_own_file and dates.declares_dependencies(path):
            entry = entries.get(str(prefix / path))
            if entry is None or not _is_blob(root / path, entry.id):
                changed[path] = status.st_mtime
    latest = dates.newest(changed)
    if latest and latest[0] > committed[0]:
        return latest[0], f"{latest[1]}, which has uncommitted changes"
    return committed


def _is_blob(path: Path, blob_id: str) -> bool:
    content = path.read_bytes()
    algorithm = "sha256" if len(blob_id) == 64 else "sha1"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form)).hexdigest() == blob_id
        for form in (content, content.replace(b"\r\n", b"\n"))
    )


def _date_of_files(listing: Listing) -> tuple[datetime, str]:
    times = {path: status.st_mtime for path, status in listing.files.items()}
    # In an unpacked release, as in a repository, only a changed manifest moves the date.
    if "PKG-INFO" in times:
        times = {
            p: t for p, t in times.items() if p == "PKG-INFO" or dates.declares_dependencies(p)
        }
    unpacked = max(listing.files[path].st_ctime for path in times)
    return dates.newest(times) or (dates.moment(unpacked), "time when the files were written")


def _contents(root: Path, listing: Listing, cache: Path) -> list[tuple[str, int, str]]:
    """Each file's path, kind and hash. Only files that were touched are read again."""
    memo = Memo(cache, _Hashes, str(root))
    known = (memo.read() or _Hashes({})).by_stamp
    # A file can change twice within one tick of its clock, so a fresh one is not remembered.
    settled = time.time() - _SETTLING_SECONDS
    contents, worth_keeping = [], {}
    for path, status in sorted(listing.files.items()):
        digest = known.get(key := stamp(status)) or _hash(root / path, status)
        contents.append((path, status.st_mode & 0o170100, digest))
        if status.st_ctime < settled:
            worth_keeping[key] = digest
    if worth_keeping != known:
        memo.write(_Hashes(worth_keeping))
    return contents


def _hash(path: Path, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return fingerprint(os.readlink(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy(root: Path, listing: Listing, into: Path) -> None:
    for folder in {*listing.folders, *listing.repositories, *map(os.path.dirname, listing.files)}:
        (into / folder).mkdir(parents=True, exist_ok=True)
    for path, status in listing.files.items():
        # A tree that differs from its digest would be cached under the wrong name for good.
        if not (os.path.lexists(root / path) and _copy_file(root / path, status, into / path)):
            raise InputError(f"{root / path} changed while it was being read.", "Build again.")


def _copy_file(path: Path, listed: os.stat_result, copy: Path) -> bool:
    """Returns whether the copy has the content that was listed."""
    shutil.copyfile(path, copy, follow_symlinks=False)
    if stat.S_ISREG(listed.st_mode) and not copy.is_symlink():
        copy.chmod(0o755 if listed.st_mode & 0o100 else 0o644)
    return stamp(path.lstat()) == stamp(listed)


def _add_history(origin: Repository, history: History, options: dict[str, str], top: Path) -> None:
    staged = write_history(origin, history, top)
    pointers = lfs.pointers(staged)
    settle(staged, [path for path in pointers if pointers[path].describes(top / path)], options)

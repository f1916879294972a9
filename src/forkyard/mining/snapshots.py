"""A source as commits without a past, in a repository that lies beside its tasks."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forkyard.errors import InputError
from forkyard.grading import preparing
from forkyard.images.executor import stage
from forkyard.mining.sites import Edit
from forkyard.results.report import Report
from forkyard.sources.git import Repository
from forkyard.sources.locate import locate
from forkyard.sources.places import Places
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace
from forkyard.tasks.task import Commit

FOLDER = "repository.git"
_PATIENCE = 5


@dataclass(frozen=True)
class Snapshot:
    """A source that is built. Its tree and environment last as long as the workspace."""

    name: str
    tree: Path
    repository: Repository
    commit: Commit
    environment: Environment
    report: Report

    @property
    def patience(self) -> int:
        """The seconds after which a run of the suite is taken to hang."""
        return 30 + round(_PATIENCE * self.report.seconds)

    def edited(self, branch: str, edit: Edit) -> Commit:
        """A commit that shares no history with it."""
        tree = self.repository.run("rev-parse", f"{self.commit.id}^{{tree}}")
        file = _file(edit.code.path, _mode(self.tree / edit.code.path), edit.result)
        time = int(self.repository.date(self.commit.id).timestamp())
        changes = (f'M 040000 {tree} ""\n'.encode(), file)
        return self.commit._replace(id=_commit(self.repository, branch, time, changes))


def take(workspace: Workspace, wanted: Commit, folder: Path) -> Snapshot:
    """Raises InputError unless some of its tests pass."""
    store = workspace.store
    reference, rev = wanted.places.resolve(wanted.repo, wanted.id or None)
    source = locate(reference, rev=rev, cache=store.cache("sources"), settings=store.settings)
    tree = stage(workspace, source)
    (folder / FOLDER).mkdir(exist_ok=True)
    repository = Repository(folder.absolute() / FOLDER, isolated=True)
    repository.run("init", "--quiet", "--bare", "--template=", "--initial-branch=source")
    made = _commit(repository, "source", int(source.date.timestamp()), _files(tree))
    commit = Commit(FOLDER, made, Places(folder.absolute()), wanted.choices)
    _, built = preparing.attempt(workspace, commit)
    if not built.report.passing:
        cause = built.verification.cause or "It has no tests"
        raise InputError(f"No test of {wanted.repo} passes: {cause}.", "See `forkyard build`.")
    name = built.plan.recipe.project or source.name
    return Snapshot(
        name, tree, repository, commit, built.environment, replace(built.report, log="")
    )


def _files(tree: Path) -> Iterator[bytes]:
    for top, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(top, name) for name in (*names, *folders) if name != ".git"):
            if path.is_symlink():
                yield _file(str(path.relative_to(tree)), "120000", os.fsencode(os.readlink(path)))
            elif path.is_file():
                yield _file(str(path.relative_to(tree)), _mode(path), path.read_bytes())


def _mode(path: Path) -> str:
    return "100755" if path.stat().st_mode & 0o100 else "100644"


def _file(path: str, mode: str, content: bytes) -> bytes:
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'M {mode} inline "{quoted}"\ndata {len(content)}\n'.encode() + content + b"\n"


def _commit(repository: Repository, branch: str, time: int, changes: Iterable[bytes]) -> str:
    """Equal trees of equal times are equal commits, so a run can be resumed."""
    heading = f"commit refs/heads/{branch}\ncommitter forkyard <forkyard@localhost> {time} +0000\n"
    with tempfile.TemporaryFile(dir=repository.git_dir) as stream:
        stream.write(f"{heading}data 7\nSource\n".encode())
        stream.writelines(changes)
        stream.seek(0)
        repository.run("fast-import", "--quiet", "--force", stdin=stream)
    return repository.run("rev-parse", f"refs/heads/{branch}")

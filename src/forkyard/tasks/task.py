"""The kinds of task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from forkyard.errors import InputError
from forkyard.sources.places import Places
from forkyard.store.environment import Service
from forkyard.tasks.checkpoints import Checkpoint

TESTS = "/tests"
"""Where a folder's hidden files are while it is graded."""

BASE_ARGUMENT = "FORKYARD_BASE"
"""In a Dockerfile of ours, the ARG that is Debian's image for Docker, and `base` for forkyard."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Task:
    """Something to attempt. An attempt may be told its `instruction`, and nothing else of it.

    `tags` are the capabilities that it calls for. Its other attributes are private.
    """

    id: str
    instruction: str
    tags: tuple[str, ...] = ()
    place: str = ""
    """Where it was read, for messages."""

    def __repr__(self) -> str:
        return f"<forkyard.Task {self.id}>"

    @property
    def has_sandbox(self) -> bool:
        """Whether it is attempted in one. A completion is answered with text."""
        return not isinstance(self, CompletionTask)

    def refusal(self, problem: str, remedy: str = "") -> InputError:
        """The error for a task that can't be used as it is."""
        return InputError(f"{self.place or self.id}: {problem}", remedy)


class Problem(NamedTuple):
    """What stands in a file where a task or a prediction should."""

    place: str
    cause: str
    id: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Choices(msgspec.Struct, frozen=True, omit_defaults=True):
    """What overrides the builder."""

    as_of: str | None = None
    python: str | None = None
    apt: tuple[str, ...] = ()
    test_command: str | None = None
    languages: tuple[str, ...] = ()


class Commit(NamedTuple):
    """What to build. `places` says what the repository's name or relative path stands for."""

    repo: str
    id: str
    places: Places
    choices: Choices = Choices()


class Prebuilt(NamedTuple):
    """An image to use in place of a build."""

    image: str
    script: str = ""
    """SWE-bench's script for running the tests in it."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RepositoryTask(Task):
    """Change a repository so that hidden tests pass. Ids are spelled as its record has them."""

    commit: Commit
    patch: str = ""
    test_patch: str = ""
    targets: tuple[str, ...] = ()
    """The tests that the reference makes pass."""
    guards: tuple[str, ...] = ()
    """Those that must go on passing."""
    prebuilt: Prebuilt | None = None
    created_at: str = ""
    version: str = ""
    hints: str = ""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CompletionTask(Task):
    """Fill a hole in a file."""

    path: str
    prefix: str
    suffix: str
    golden: str
    hallucinated: str = ""
    error: str = ""
    """What the hallucinated completion brings about."""
    language: str = ""
    kind: str = ""
    project: RepositoryTask | None = None
    """The project, with the tests that pass through the hole as its guards."""


class Setting(msgspec.Struct, frozen=True, kw_only=True):
    """How a folder's environment is made."""

    context: Path
    dockerfile: str | None = None
    """Its text, unless it is the context's own."""
    compose: Path | None = None
    directory: str = ""
    variables: dict[str, str] = {}
    user: str = ""
    services: tuple[Service, ...] = ()
    ready: str = ""
    """A command that succeeds once an attempt can begin."""
    memory: int | None = None
    cpus: float | None = None
    disk: int | None = None
    may_be_online: bool = True


class Verifier(msgspec.Struct, frozen=True, kw_only=True):
    """How a folder's checkpoints run."""

    seconds: float = 600.0
    variables: dict[str, str] = {}
    user: str | None = None
    is_live: bool | None = None
    """Whether it talks to servers that the attempt left running. None if the task doesn't say."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FolderTask(Task):
    """Bring a machine's files into a state that checkpoints accept."""

    setting: Setting
    checkpoints: tuple[Checkpoint, ...]
    threshold: float = 1.0
    """The reward from which it is resolved."""
    verifier: Verifier = field(default_factory=Verifier)
    hidden: Mapping[str, Path | bytes] = field(default_factory=dict)
    """Folders and files that arrive only for grading, by their path inside."""
    rubric: str = ""
    solution: Path | None = None
    """The folder with solve.sh."""
    solution_variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None
    """How long an attempt may take."""
    metadata: Mapping[str, object] = field(default_factory=dict)

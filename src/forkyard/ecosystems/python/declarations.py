"""What a project says about itself, whatever the format. Each fact carries its file."""

from dataclasses import dataclass, field

from forkyard.ecosystems.tree import File, Tree

Minor = tuple[int, int]
"""A version of Python, such as (3, 8)."""

EVERY = "*"
"""Stands for all of a project's extras, or all of its groups."""


@dataclass(frozen=True)
class Fact:
    value: str
    source: str


@dataclass(frozen=True)
class LocalProject:
    """A package in the tree. Its path is relative to the root."""

    path: str
    extras: tuple[str, ...] = ()


@dataclass
class Needs:
    """What one list asks to have installed."""

    source: str
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    projects: list[LocalProject] = field(default_factory=list)

    def extend(self, other: "Needs") -> None:
        self.requirements += other.requirements
        self.constraints += other.constraints
        self.extras += other.extras
        self.groups += other.groups
        self.projects += other.projects

    def __len__(self) -> int:
        return len(self.requirements) + len(self.extras) + len(self.groups) + len(self.projects)


@dataclass(frozen=True)
class Invocation:
    """A command that runs tests."""

    runner: str
    """"pytest", "unittest", "django", "script", or "other" for one that pytest stands in for."""
    arguments: tuple[str, ...] = ()


@dataclass
class Job:
    """One way that the project runs its tests: a tox environment, a nox session, a CI job."""

    name: str
    needs: Needs
    invocations: list[Invocation] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    python: Minor | None = None
    directory: str = "."
    """Where its commands run, relative to the project."""

    def runs(self, runner: str) -> bool:
        return any(invocation.runner == runner for invocation in self.invocations)


@dataclass
class PytestSettings:
    file: File
    values: dict[str, list[str]]


@dataclass
class Declarations:
    """The facts about the project in one folder. Names of extras and groups are normalised."""

    tree: Tree
    name: str | None = None

    manifest: str | None = None
    """The file that makes it a package, if it is one."""
    backend: str | None = None
    build_requirements: list[str] = field(default_factory=list)
    build_inputs: list[File] = field(default_factory=list)
    """The files that its backend will read."""
    implied_build_system: str = ""
    """TOML that its own tool assumes, and that any other must be told."""

    dependencies: list[Needs] = field(default_factory=list)
    """What its package metadata requires."""
    environments: list[Needs] = field(default_factory=list)
    """What it needs by other accounts: requirements.txt, a Pipfile, a conda environment."""
    extras: dict[str, Needs] = field(default_factory=dict)
    groups: list[tuple[str, Needs]] = field(default_factory=list)
    """Named lists outside its metadata: dependency groups and further requirements files."""
    locks: list[Needs] = field(default_factory=list)
    siblings: dict[str, str] = field(default_factory=dict)
    """The folders of packages that come from this tree and not from the index, by name."""
    not_editable: set[str] = field(default_factory=set)
    """Those of the folders that uv will refuse to install as editable."""

    required_python: list[Fact] = field(default_factory=list)
    """Specifiers."""
    pinned_python: list[Fact] = field(default_factory=list)
    """Versions that its developers work with."""
    tested_python: list[Fact] = field(default_factory=list)

    jobs: list[Job] = field(default_factory=list)
    pytest: PytestSettings | None = None
    pytest_inputs: list[File] = field(default_factory=list)
    """The files that pytest will search for its settings."""

    @property
    def uses_setuptools(self) -> bool:
        return (self.backend or "setuptools").startswith("setuptools")

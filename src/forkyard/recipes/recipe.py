"""A recipe: the steps that make an environment, how its tests run, and why."""

from datetime import datetime
from typing import Literal

import msgspec

TESTBED = "/testbed"
"""Where a project's source is."""

MTIME = 946_684_800
"""The time of every file that a step writes, so that separate builds can share equal files."""

PYTHON_PREFIX = "/opt/python"
"""Where the interpreter and its packages are."""


class _Step(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="step"):
    pass


class Apt(_Step, frozen=True, tag="apt"):
    """Install Debian packages."""

    packages: tuple[str, ...]
    apart: bool = False
    """Whether it needs nothing of the project's steps before it, so that projects can share it."""

    @property
    def title(self) -> str:
        """The step in a line."""
        return f"Installing Debian packages: {' '.join(self.packages)}"


class Toolchain(_Step, frozen=True, tag="toolchain"):
    """Install conda packages, such as "python 3.8.*", under a prefix."""

    prefix: str
    packages: tuple[str, ...]

    @property
    def title(self) -> str:
        """The step in a line."""
        return f"Installing {', '.join(self.packages)} in {self.prefix}"


class Checkout(_Step, frozen=True, tag="checkout"):
    """Put the project's source at /testbed."""

    reference: str
    digest: str
    revision: str | None = None

    @property
    def title(self) -> str:
        """The step in a line."""
        return f"Checking out {self.reference}" + (f" at {self.revision}" if self.revision else "")


class PythonProject(msgspec.Struct, frozen=True, omit_defaults=True):
    """A package in the source tree, installed so that edits to it take effect."""

    path: str = "."
    """Its folder, relative to /testbed."""
    extras: tuple[str, ...] = ()
    link: Literal["backend", "wheel"] = "backend"
    """Ask its backend for an editable install, or install a wheel and point that at the source."""
    version: str | None = None
    """The version to tell a backend that would ask git, where there is no history."""
    name: str | None = None
    """Its name, where the installer must know that before it builds."""


class PythonPackages(_Step, frozen=True, tag="python-packages"):
    """Resolve and install Python packages as the index stood at one moment."""

    python: str
    """The version of the interpreter at PYTHON_PREFIX, such as "3.8"."""
    as_of: datetime
    requirements: tuple[str, ...] = ()
    """PEP 508 lines."""
    constraints: tuple[str, ...] = ()
    projects: tuple[PythonProject, ...] = ()
    overrides: tuple[str, ...] = ()
    """Lines that stand in for whatever any package requires under those names."""
    for_builds: dict[str, tuple[str, ...]] = {}
    """What to install for a package's build, beyond what it declares, by normalised name."""
    later: dict[str, datetime] = {}
    """Packages that resolve as of a later moment, by normalised name."""
    expected: tuple[str, ...] = ()
    """What the projects are known to depend on. Only a hint of what to download ahead."""
    expected_for_build: tuple[str, ...] = ()
    """The same hint, for what their build backends need."""

    @property
    def title(self) -> str:
        """The step in a line."""
        return f"Installing Python packages as of {self.as_of:%Y-%m-%d}"

    stand_ins: dict[str, str] = {}
    """Text that is at these paths, relative to /testbed, only while the projects are built."""


class Run(_Step, frozen=True, tag="run"):
    """Run a bash command without network, in /testbed once that exists."""

    title: str
    command: str
    user: str | None = None


class Serve(_Step, frozen=True, tag="service"):
    """Have every sandbox start a bash command, and wait until it is ready. No build step does."""

    name: str
    command: str
    ready: int | str | None = None
    """A port that then accepts connections, or a bash command that then succeeds."""
    user: str | None = None

    @property
    def title(self) -> str:
        """The step in a line."""
        return f"Starting the service {self.name}"


class Variables(_Step, frozen=True, tag="variables"):
    """Set variables for later steps and for every sandbox."""

    values: dict[str, str]

    @property
    def title(self) -> str:
        """The step in a line."""
        return "Setting variables"


Step = Apt | Toolchain | Checkout | PythonPackages | Run | Serve | Variables


class Suite(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a project's tests run."""

    runner: str
    """Who reports the results: "pytest", "unittest", or "command" for a user's own command."""
    command: str
    """A bash command that runs all the tests."""
    directory: str = TESTBED
    optional: bool = False
    """Whether the tests were only guessed at, so that finding none is no failure."""


class Reason(msgspec.Struct, frozen=True):
    """One choice and the evidence for it."""

    subject: str
    """What was chosen: "python", "date", "dependencies", "tests" and so on."""
    choice: str
    source: str
    """The file that justified it, relative to the project; or a flag; or "default"."""


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True):
    """Steps on top of the base. `suite` is None for a project without tests."""

    steps: tuple[Step, ...]
    suite: Suite | None = None
    reasons: tuple[Reason, ...] = ()
    project: str | None = None
    """The name that the project declares."""


class Package(msgspec.Struct, frozen=True, order=True):
    """A version that a step resolved."""

    kind: str
    """Whose package it is: "debian", "conda" or "python"."""
    name: str
    version: str

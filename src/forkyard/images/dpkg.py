"""What every run of dpkg or apt in a sandbox shares: variables, progress, tidying, the result."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from forkyard import progress
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Package
from forkyard.sandbox.sandbox import Sandbox

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Maintainer scripts mean Debian's python3, not one that the environment puts first.
_VARIABLES = {"PATH": PATH, "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C.UTF-8"}

# The lists' names and the logs hold the mirror's address.
TIDY = """
find /var/lib/apt /var/cache/apt /var/log/apt -type f ! -name extended_states -delete
rm -f /var/log/dpkg.log /var/log/alternatives.log /var/lib/dpkg/*-old /var/cache/debconf/*-old
"""
_LIST = ["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Package} ${Version}\n"]


class File(NamedTuple):
    """A package's, in its archive."""

    path: str
    size: int
    sha256: str


def pinned(packages: Iterable[Package], files: Mapping[str, File]) -> list[Package]:
    """The packages with their files, which are given by name, and which the archive has today."""
    today = f"{datetime.now(UTC):%F}"
    return [
        replace(each, hash=f"sha256:{file.sha256}", file=file.path, origin=today)
        if (file := files.get(each.name))
        else each
        for each in sorted(packages)
    ]


def run(sandbox: Sandbox, title: str, command: list[str], timeout: int) -> None:
    """Run a command, showing its output as progress. Raises StepFailed if it fails."""
    prepared = sandbox.command(command, variables=_VARIABLES, directory="/")
    with progress.output() as hear:
        result = sandbox.run(prepared, timeout=timeout, on_stdout=hear, on_stderr=hear)
    log = result.stdout + result.stderr
    if result.timed_out:
        raise StepFailed(f"{title} took more than {timeout} seconds.", log)
    if result.exit_code != 0:
        raise StepFailed(f"{title} failed: {_complaint(log)}.", log)


def tidy(sandbox: Sandbox, timeout: int) -> None:
    """Remove package lists, caches and logs."""
    run(sandbox, "Tidying after apt", ["sh", "-ec", TIDY], timeout)


def installed(sandbox: Sandbox) -> set[Package]:
    """The Debian packages in a sandbox."""
    listing = sandbox.run(sandbox.command(_LIST, variables=_VARIABLES, directory="/")).stdout
    found = re.findall(r"(?m)^installed (\S+) (\S+)$", listing)
    return {Package("debian", name, version) for name, version in found}


def _complaint(log: str) -> str:
    errors: list[str] = re.findall(r"(?m)^(?:E: |dpkg: (?=error))(.*)", log)
    return (errors or log.strip().splitlines()[-1:] or ["no output"])[0].rstrip(".: ")

"""What a Dockerfile is built from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from forkyard import text
from forkyard.errors import InputError
from forkyard.host.paths import inside
from forkyard.linux.patterns import Exclusions

_LONGEST = 2**20
_NAME = re.compile(r"(?i)(.+\.)?(docker|container)file([._-].+)?")
_START = re.compile(r"(?i)(\s*#.*\n)*\s*(FROM\s+\S+(\s+AS\s+\S+)?\s*\n|FROM\s+--|ARG\s+\w)")


@dataclass(frozen=True)
class Request:
    path: Path
    context: Path
    arguments: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    target: str = ""
    inline: str | None = None
    """The Dockerfile's text, if the path is only that of the file that holds it."""
    own_name: str = ""
    """The name that its result gets unasked, and which so can't mean an earlier result."""

    @cached_property
    def ignored(self) -> list[str]:
        """The patterns of the Dockerfile's own ignore file, or else of the context's."""
        own = self.path.with_name(f"{self.path.name}.dockerignore")
        path = own if own.is_file() else self.context / ".dockerignore"
        if path.is_file() and not inside(path.parent, path):
            raise InputError(f"{path} leads out of its folder.", "Put a copy in its place.")
        lines = read(path).split("\n") if path.is_file() else []
        patterns = [line for line in lines if not line.startswith("#")]
        try:
            Exclusions(patterns)
        except ValueError as error:
            raise InputError(f"{path} is malformed: {error}.", "Correct it.") from None
        return patterns


def is_dockerfile(path: Path, start: str) -> bool:
    """By its name, or by the start of its text."""
    return bool(_NAME.fullmatch(path.name) or _START.match(start))


def read(path: Path) -> str:
    """A small text file. Raises InputError."""
    try:
        with path.open("rb") as file:
            content = file.read(_LONGEST + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    if len(content) > _LONGEST:
        raise InputError(f"{path} is larger than 1 MB.", "Check that it is the right file.")
    return text.decode(content)

"""The lock: a recipe with every version and hash, as a TOML file."""

import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from forkyard import text
from forkyard.errors import InputError
from forkyard.recipes.recipe import (
    Checkout,
    Package,
    Reason,
    Recipe,
    Reproduction,
    Step,
    Suite,
    Toolchain,
)
from forkyard.results.outcomes import Outcome

FILE = "forkyard.lock"
FORMAT = 1

_MARK = "forkyard-lock"
_LONGEST = 256 * 2**20
_PATH = re.compile(r"[\w+][\w.+~%!=-]*(/[\w+][\w.+~%!=-]*)*", re.ASCII)
_HEADING = "# Written by `forkyard export --format lock`. `forkyard build` takes it.\n"

_Digest = Annotated[str, msgspec.Meta(pattern=r"\A(sha256:[0-9a-f]{64})?\Z")]


class Pins(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the base or a step installed."""

    pinned: tuple[Package, ...] = ()
    layer: _Digest = ""
    """In a bundle, the digest of the tar file that stands for it."""


class Lock(msgspec.Struct, frozen=True):
    """The digest in its Checkout step is that of the source's files alone."""

    name: str
    platform: str
    archives: tuple[str, ...]
    """Debian's own addresses, for a machine that names no mirror."""
    base: Pins
    recipe: Recipe
    steps: tuple[Pins, ...]
    outcomes: dict[str, Outcome]


class _Document(msgspec.Struct, omit_defaults=True, rename={"format": _MARK}):
    format: int
    name: str
    platform: str
    base: Pins
    steps: list[dict[str, Any]]
    archives: tuple[str, ...] = ()
    suite: Suite | None = None
    reproduce: Reproduction | None = None
    reasons: tuple[Reason, ...] = ()
    outcomes: dict[str, Outcome] = {}


def is_lock(start: str) -> bool:
    """By the start of a file's text."""
    return bool(re.search(rf"(?m)^\s*{_MARK}\s*=", start))


def dumps(lock: Lock) -> bytes:
    import tomli_w

    recipe = lock.recipe
    steps = [
        _plain(step) | _plain(pins) for step, pins in zip(recipe.steps, lock.steps, strict=True)
    ]
    document = _Document(
        format=FORMAT,
        name=lock.name,
        platform=lock.platform,
        base=lock.base,
        steps=steps,
        archives=lock.archives,
        suite=recipe.suite,
        reproduce=recipe.reproduction,
        reasons=recipe.reasons,
        outcomes=dict(sorted(lock.outcomes.items())),
    )
    plain = _plain(document)
    # The prettier strings lose the carriage return of a CRLF.
    is_pretty = b"\\r\\n" not in msgspec.json.encode(plain)
    return (_HEADING + tomli_w.dumps(plain, multiline_strings=is_pretty)).encode()


def read(path: Path) -> Lock:
    """Raises InputError. A lock may be a stranger's, so whatever names a host's path is checked."""
    if path.stat().st_size > _LONGEST:
        raise InputError(f"{path} is larger than {_LONGEST // 2**20} MB.")
    try:
        table = tomllib.loads(text.decode(path.read_bytes()))
        if isinstance(version := table.get(_MARK), int) and version > FORMAT:
            raise InputError(f"{path} is a lock of format {version}.", "Upgrade forkyard.")
        lock = _lock(msgspec.convert(table, _Document))
        _check(lock)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a whole lock: {error}.", "Export it again.") from None
    return lock


def _plain(value: object) -> Any:
    return msgspec.to_builtins(value, builtin_types=(datetime,))


def _lock(document: _Document) -> Lock:
    steps = msgspec.convert(document.steps, tuple[Step, ...])
    recipe = Recipe(steps, document.suite, document.reasons, document.name, document.reproduce)
    pins = msgspec.convert(document.steps, tuple[Pins, ...])
    name, platform, archives = document.name, document.platform, document.archives
    return Lock(name, platform, archives, document.base, recipe, pins, document.outcomes)


def _check(lock: Lock) -> None:
    if sum(isinstance(step, Checkout) for step in lock.recipe.steps) != 1:
        raise ValueError("it must have one checkout step")
    for step in lock.recipe.steps:
        if isinstance(step, Toolchain) and not _PATH.fullmatch(step.prefix.removeprefix("/")):
            raise ValueError(f"{step.prefix!r} can't be a prefix")
    for package in (each for pins in (lock.base, *lock.steps) for each in pins.pinned):
        is_hash = re.fullmatch(r"sha256:[0-9a-f]{64}", package.hash)
        if package.file and not (_PATH.fullmatch(package.file) and is_hash):
            raise ValueError(f"{package.name} has a bad file or hash")

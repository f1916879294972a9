"""A task's own files. They may be a stranger's, so none is huge or leads out of its folder."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from forkyard import text
from forkyard.errors import InputError
from forkyard.host.paths import inside

_LONGEST = 4 * 2**20

_Shape = TypeVar("_Shape")


def within(root: Path, name: str | Path) -> Path:
    """Raises InputError for a path that leads elsewhere."""
    if path := inside(root, root / name):
        return path
    raise InputError(f"{name} leads out of the task's folder.")


def read(root: Path, name: str | Path) -> str:
    """Raises InputError."""
    path = within(root, name)
    if not path.is_file():
        raise InputError(f"There is no file {name}.")
    if path.stat().st_size > _LONGEST:
        raise InputError(f"{name} is larger than {_LONGEST >> 20} MB.")
    try:
        return text.decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {name}: {error.strerror}.") from None


def toml(root: Path, name: str, shape: type[_Shape]) -> _Shape:
    """Raises InputError."""
    try:
        return shaped(tomllib.loads(read(root, name)), shape, name)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None


def yaml(content: str, shape: type[_Shape], name: str) -> _Shape:
    """Raises InputError."""
    from yaml import YAMLError, safe_load

    try:
        return shaped(safe_load(content), shape, name)
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}.") from None


def shaped(value: object, shape: type[_Shape], name: str) -> _Shape:
    """Raises InputError."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{name} is malformed: {str(error).replace('`$.', '`')}.") from None

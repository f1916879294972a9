"""Recipes as users write them: TOML files that extend each other, later ones winning."""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Annotated, Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from forkyard import progress
from forkyard.errors import InputError
from forkyard.recipes.recipe import TESTBED

FILE = "forkyard.toml"
FORMAT = 1

_DEEPEST = 32
_LISTS = ("apt", "conda", "pip", "path")
_TABLES = ("variables", "steps", "services")
_NAME = re.compile(r"-?([\w.+-]*)")

_Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]
_Line = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00\n]*\S\s*\Z")]
# With "::" or a slash, it would name another channel than the user's.
_CondaSpec = Annotated[str, msgspec.Meta(pattern=r"\A-?\w[\w.-]*([ =<>!~][\w.*,<>=!|~ ]+)?\Z")]
_Variable = Annotated[str, msgspec.Meta(pattern=r"\A[^=\x00]+\Z")]
_Value = TypeVar("_Value")


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Command(_Table, frozen=True):
    run: _Text
    network: bool = False
    user: str | None = None
    directory: _Text | None = None
    before_source: bool = False


class Daemon(_Table, frozen=True):
    run: _Text
    ready: int | _Text | None = None
    user: str | None = None


class Reproduce(_Table, frozen=True):
    commands: Annotated[list[_Text], msgspec.Meta(min_length=1)]
    outputs: list[_Line] | dict[_Line, str]


class _File(_Table, frozen=True):
    """None stands for a value that is not given."""

    format: int = FORMAT
    extends: _Line | list[_Line] = []
    name: str | None = None
    source: _Line | None = None
    rev: str | None = None
    guess: bool | None = None
    as_of: str | None = None
    python: str | None = None
    languages: list[str] | None = None
    test_command: _Text | bool | None = None
    reproduce: Reproduce | None = None
    apt: list[_Line] = []
    conda: list[_CondaSpec] = []
    pip: list[_Line] = []
    path: list[_Line] = []
    variables: dict[_Variable, _Text | int | bool] = {}
    steps: dict[str, Command | _Text | bool] = {}
    services: dict[str, Daemon | _Text | bool] = {}


class Place(Protocol):
    """Where a recipe is. Equal places are the same file."""

    @property
    def label(self) -> str: ...

    def text(self) -> str: ...

    def find(self, name: str) -> "Place":
        """The recipe that this one means by a name or a path. Raises InputError for none."""

    def source(self, written: str) -> str:
        """What this one means by a source."""


class Given(NamedTuple, Generic[_Value]):
    value: _Value
    origin: str
    """The file or the flag."""


class Written:
    """The values that stand, once every file has been laid over those that it extends."""

    def __init__(self) -> None:
        self.has_files = False
        self._single: dict[str, Given[Any]] = {}
        self._many: dict[str, dict[str, Given[Any]]] = {key: {} for key in (*_LISTS, *_TABLES)}

    def __getitem__(self, key: str) -> Any:
        """A single value, or None."""
        return self._single[key].value if key in self._single else None

    def origin(self, key: str) -> str:
        return self._single[key].origin if key in self._single else ""

    def entries(self, key: str) -> dict[str, Given[Any]]:
        """Those of a list or a table, by name."""
        return self._many[key]

    def values(self, key: str) -> tuple[Any, ...]:
        return tuple(given.value for given in self._many[key].values())

    def set(self, key: str, value: object, origin: str) -> None:
        """Lay one more value on top. An empty one changes nothing."""
        if key in _LISTS and isinstance(value, Iterable):
            for line in value:
                self._list(key, line.strip(), origin)
        elif key in _TABLES and isinstance(value, dict):
            for name, entry in value.items():
                self._put(key, name, _entry(key, name, entry, origin), origin)
        elif value is not None:
            self._single[key] = Given(value, origin)

    def read(self, top: Place) -> None:
        """Lay a file on top, after all that it extends. Raises InputError."""
        self.has_files = True
        for place, file in _lineage(top, (), []):
            values = msgspec.structs.asdict(file)
            values["source"] = file.source and place.source(file.source)
            for key in values.keys() - {"format", "extends"}:
                self.set(key, values[key], place.label)

    def _list(self, key: str, line: str, origin: str) -> None:
        is_removal = line.startswith("-")
        if key == "path":
            name = line = posixpath.join(TESTBED, line.removeprefix("-"))
        elif is_removal and not re.fullmatch(r"-\w[\w.+-]*", line):
            raise _malformed(origin, f"{key} takes packages, and no option such as {line!r}")
        else:
            name = _package(key, line)
        if is_removal and name not in self._many[key]:
            progress.warn(f"{origin} takes {name} out of `{key}`, which no earlier recipe put in.")
        self._put(key, name, False if is_removal else line, origin)

    def _put(self, key: str, name: str, value: object, origin: str) -> None:
        if value is False:
            self._many[key].pop(name, None)
        else:
            self._many[key][name] = Given(value, origin)


def _package(key: str, line: str) -> str:
    name = found[1] if (found := _NAME.match(line.strip())) else ""
    return re.sub(r"[-_.]+", "-", name).lower() if key == "pip" else name or line


def _entry(key: str, name: str, entry: object, origin: str) -> object:
    if key == "variables":
        if re.search(rf"\$\{{?{re.escape(name)}\b", str(entry)):
            hint = "list the folders as `path`" if name == "PATH" else "give its whole value"
            raise _malformed(origin, f"variables are not expanded, so for {name}, {hint}")
        return str(entry).lower() if isinstance(entry, bool) else str(entry)
    if entry is True:
        raise _malformed(origin, f"{key}.{name} is a command, a table, or false")
    kind = Command if key == "steps" else Daemon
    return kind(entry) if isinstance(entry, str) else entry


def _lineage(
    place: Place, descendants: tuple[Place, ...], done: list[Place]
) -> Iterator[tuple[Place, _File]]:
    """Each file once, after those that it extends."""
    if place in descendants or len(descendants) > _DEEPEST:
        chain = " extends ".join(each.label for each in (*descendants, place))
        raise InputError(f"The recipes go in a circle: {chain}.", "Take one out of `extends`.")
    if place not in done:
        file = _parse(place)
        for name in [file.extends] if isinstance(file.extends, str) else file.extends:
            yield from _lineage(place.find(name.strip()), (*descendants, place), done)
        done.append(place)
        yield place, file


def _parse(place: Place) -> _File:
    try:
        table = {_key(key): value for key, value in tomllib.loads(place.text()).items()}
        if isinstance(version := table.get("format"), int) and version > FORMAT:
            raise InputError(f"{place.label} has format {version}.", "Upgrade forkyard.")
        if isinstance(table.get("python"), float):
            raise _malformed(place.label, 'python must be in quotes, as in "3.10"')
        if isinstance(day := table.get("as_of"), date | datetime):
            table["as_of"] = day.isoformat()
        for key in (*_LISTS, "languages"):
            if isinstance(table.get(key), str):
                table[key] = [table[key]]
        if unknown := table.keys() - set(_File.__struct_fields__):
            raise _unknown(place.label, min(unknown))
        inner = (t for name in _TABLES if isinstance(t := table.get(name), dict))
        if astray := [k for each in inner for k, v in each.items() if isinstance(v, list)]:
            raise _malformed(place.label, f"{astray[0]} must come before the first [table]")
        if table.get("test_command") is True:
            raise _malformed(place.label, "test_command is a command, or false")
        return msgspec.convert(table, _File)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        problem = re.sub(r"Expected `str` matching regex .* - at", "A bad value at", str(error))
        raise _malformed(place.label, problem.replace("`$.", "`")) from None


def _key(written: str) -> str:
    return written.lower().replace("-", "_")


def _unknown(label: str, key: str) -> InputError:
    import difflib

    similar = difflib.get_close_matches(key, _File.__struct_fields__, 1)
    remedy = f"Did you mean {similar[0]}?" if similar else "docs/recipes.md lists the keys."
    return InputError(f"{label} has an unknown key, {key}.", remedy)


def _malformed(label: str, problem: str) -> InputError:
    return InputError(f"{label} is malformed: {problem}.", "Correct the file and build again.")

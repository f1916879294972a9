"""The rows of a list: what to build, and how."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forkyard import text
from forkyard.batch.columns import titles_of
from forkyard.batch.secrets import without_secrets
from forkyard.batch.tables import Entry, entries
from forkyard.errors import InputError
from forkyard.sources.places import Places
from forkyard.sources.source import fingerprint

_NOTHING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_BINARY = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"%PDF")
_FORMATS = "Save it as plain lines, CSV, TSV or JSON Lines."


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """The arguments of `forkyard.build` that a row may set."""

    rev: str | None = None
    as_of: str | None = None
    python: str | None = None
    apt: tuple[str, ...] = ()
    test_command: str | None = None
    languages: tuple[str, ...] = ()


class Row(msgspec.Struct, frozen=True):
    """One build. `source` is as written, so it may hold a credential."""

    line: int
    source: str = ""
    options: Options = Options()
    name: str = ""
    columns: dict[str, object] = {}
    """The cells that mean nothing to a build."""
    problem: str = ""
    """Why it can't be built."""
    key: str = ""
    """Unique in its list, and the same for as long as the row asks for the same build."""


def read(path: Path, places: Places, defaults: Options) -> list[Row]:
    """Every row, good or bad. Raises InputError if the file is not a list at all."""
    rows = [_row(entry, places, defaults) for entry in entries(_content(path), places.is_source)]
    if not rows:
        raise InputError(f"{path} lists nothing.", "Put one source on each line.")
    return list(_with_keys(rows, places))


def _content(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.", "Give a list's path.") from None
    # Files that were joined have a byte order mark in the middle, and pasted text has odd spaces.
    content = re.sub("[\ufeff\u200b]", "", text.decode(data)).replace("\xa0", " ").rstrip("\0\x1a")
    if data.startswith(_BINARY) or content.count("\0") * 10 > len(content):
        raise InputError(f"{path} is not a text file.", _FORMATS)
    return content


def _row(entry: Entry, places: Places, defaults: Options) -> Row:
    cells, row = _Cells(entry.cells), Row(entry.line)
    try:
        if entry.problem:
            raise InputError(entry.problem)
        row = replace(row, name=cells.take("name") or "")
        row = replace(row, source=_source(cells, places))
        row = replace(row, options=_options(cells, defaults))
    except InputError as error:
        row = replace(row, problem=f"Line {entry.line}: {error.cause} {error.remedy}".strip())
    return replace(row, columns=cells.rest)


class _Cells:
    """An entry's cells. `rest` are those that have not been taken."""

    def __init__(self, cells: dict[str, object]) -> None:
        self.rest = dict(cells)

    def offers(self, field: str) -> dict[str, str]:
        """The text that each column for this field has, the most telling first."""
        values = {t: _text(field, t, self.rest[t]) for t in titles_of(field, list(self.rest))}
        return {title: value for title, value in values.items() if value.lower() not in _NOTHING}

    def take(self, field: str, title: str | None = None) -> str | None:
        offers = self.offers(field)
        title = title or next(iter(offers), None)
        for known in titles_of(field, list(self.rest)):
            if known == title or known not in offers:
                del self.rest[known]
        return offers[title] if title else None


def _text(field: str, title: str, value: object) -> str:
    if field == "apt" and isinstance(value, list):
        return " ".join(_text("", title, word) for word in value)
    if isinstance(value, bool | list | dict) or re.search("[\0\ud800-\udfff]", str(value)):
        raise InputError(f"Its {title} is not text.", "Correct it.")
    return "" if value is None else str(value).strip()


def _source(cells: _Cells, places: Places) -> str:
    plain = (title for title, value in cells.offers("source").items() if places.is_source(value))
    if not (source := cells.take("source", next(plain, None))):
        raise InputError("It has no source.", "Give one under source, repo or url.")
    if re.fullmatch(r"[\w.-]+", source) and (owner := cells.take("owner")):
        return f"{owner}/{source}"
    return source


def _options(cells: _Cells, defaults: Options) -> Options:
    apt = re.findall(r"[^\s,;\[\]'\"]+", cells.take("apt") or "")
    as_of = re.sub(r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3", cells.take("as_of") or "")
    return Options(
        rev=cells.take("rev") or defaults.rev,
        as_of=as_of or defaults.as_of,
        python=_python(cells.take("python")) or defaults.python,
        apt=tuple(apt) or defaults.apt,
        test_command=cells.take("test_command") or defaults.test_command,
        languages=defaults.languages,
    )


def _python(cell: str | None) -> str | None:
    """A spreadsheet takes a version for a number: it drops a last zero, and may write a comma."""
    version = cell and cell.replace(",", ".")
    if version == "3.1":
        raise InputError("Python 3.1 is likely 3.10, saved as a number.", "Save it as text.")
    return version


def _with_keys(rows: list[Row], places: Places) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    for row in rows:
        # A new token is not a new source, but a new query may be.
        source = without_secrets(places.identity(row.source)), row.source.partition("?")[2]
        key = fingerprint(source, msgspec.json.encode(row.options), row.name, row.problem)
        yield replace(row, key=fingerprint(key, seen[key])[:16])
        seen[key] += 1

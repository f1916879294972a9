"""A list's text as entries: plain lines, CSV, TSV or JSON Lines, told apart by their content."""

import csv
import json
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from forkyard import progress
from forkyard.batch.columns import field_of
from forkyard.errors import InputError

_DELIMITERS = "\t,;|"
_MOST_TITLE_LINES = 50
_NO_DATA = re.compile(
    r"""
      [\s,;|":-]*$        # Empty cells, or a rule
    | \s*"?\#(?![,;\t"])  # A comment, but not the title of a column of numbers
    | \s*//
    | ```                 # Markdown's fence
    | "?sep=."?$          # Excel's hint
    """,
    re.VERBOSE,
)

IsSource = Callable[[str], bool]


@dataclass(frozen=True)
class Entry:
    """The cells of one row by their titles, or why they can't be read."""

    line: int
    cells: dict[str, object] = field(default_factory=dict)
    problem: str = ""


def entries(text: str, is_source: IsSource) -> list[Entry]:
    """Every row. `is_source` tells data from a title or a header."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = text.split("\n")
    first = list(islice((line.lstrip() for line in lines if _has_data(line)), 3))
    if first and re.match(r"\[\s*($|[{\"\]])", first[0]):
        return _json_array(text)
    if header := _header(lines, is_source):
        return list(_table(lines, *header))
    if any(line.startswith("{") for line in first):
        return [_json_line(n, line) for n, line in enumerate(lines, 1) if _has_data(line)]
    return _without_header(lines, is_source)


def _has_data(line: str) -> bool:
    return not _NO_DATA.match(line)


def _json_array(text: str) -> list[Entry]:
    try:
        return [_json_entry(n, value) for n, value in enumerate(json.loads(text), 1)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"The list is not valid JSON: {error}.", "Correct it.") from None


def _json_line(number: int, line: str) -> Entry:
    try:
        return _json_entry(number, json.loads(line.strip().removesuffix(",")))
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        return Entry(number, problem=f"It is not JSON ({reason}). Put each object on one line.")


def _json_entry(number: int, value: object) -> Entry:
    return Entry(number, value if isinstance(value, dict) else {"source": value})


def _header(lines: list[str], is_source: IsSource) -> tuple[int, str] | None:
    """The index and delimiter of the line, above all data, that names the most columns."""
    best, most = None, 0
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if line.lstrip().startswith("{"):
            break
        if not _has_data(line):
            continue
        for delimiter in _DELIMITERS + " ":
            cells = _cells(line, delimiter)
            fields = {field_of(cell) for cell in cells}
            if "source" not in fields or (delimiter == " " and None in fields):
                continue
            if len(known := fields - {None}) > most and (len(known) > 1 or not is_source(cells[0])):
                best, most = (index, delimiter), len(known)
        if any(map(is_source, _split(line, is_source))) and not (best and best[0] == index):
            break
    return best


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _table(lines: list[str], start: int, delimiter: str) -> Iterator[Entry]:
    titles = _cells(lines[start], delimiter)
    unique = [t if t and t not in titles[:n] else f"column {n + 1}" for n, t in enumerate(titles)]
    for number, cells in _records(lines, start + 1, delimiter):
        if cells is None:
            yield Entry(number, problem="A quote is not closed. Close it, or remove it.")
        elif any(cells[len(titles) :]):
            problem = f"It has more cells than the header. Quote any that holds {delimiter!r}."
            yield Entry(number, problem=problem)
        elif any(cells) and cells != titles:
            yield Entry(number, dict(zip_longest(unique, cells[: len(unique)], fillvalue="")))


def _records(lines: list[str], at: int, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's line and cells. A stray quote spoils its own line, not those after it."""
    while at < len(lines):
        line, length = lines[at], 1
        if _has_data(line):
            rest = (lines[n].removesuffix(" ") + "\n" for n in range(at, len(lines)))
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells: list[str] | None = [cell.strip() for cell in next(reader)]
                length = reader.line_num
            except csv.Error:
                cells = None if line.count('"') % 2 else _cells(line, delimiter)
            yield at + 1, cells
        at += length


def _without_header(lines: list[str], is_source: IsSource) -> list[Entry]:
    rows = [(n, line, _split(line, is_source)) for n, line in enumerate(lines, 1)]
    rows = [(n, line, cells) for n, line, cells in rows if _has_data(line) and any(cells)]
    first = next((n for n, _, cells in rows if is_source(cells[0])), 0)
    if not first and rows and len(rows[0][2]) > 1 and any(map(field_of, rows[0][2])):
        raise InputError("No column of the list holds sources.", "Title one source, repo or url.")
    found = []
    for number, line, cells in rows:
        if number < first and (len(cells) > 1 or " " in cells[0]):
            progress.warn(f"Line {number} of the list is taken for a title.")
        elif len(cells) > 2 and not any(delimiter in line for delimiter in _DELIMITERS):
            found.append(Entry(number, problem="It is not SOURCE [REV]. Quote a path with spaces."))
        else:
            titles = ["source", "rev", *(f"column {n + 1}" for n in range(2, len(cells)))]
            found.append(Entry(number, dict(zip(titles, cells, strict=False))))
    return found


def _split(line: str, is_source: IsSource) -> list[str]:
    """The cells of a line that no header describes."""
    line = re.sub(r"\s#(\s.*|[^\"']*)$", "", line).strip()
    line = re.sub(r"(?i)^pypi:\s*(\S+?)\s*==\s*", r"pypi:\1==", line)
    if is_source(line) and not re.search(r"[:,;|\t]", line):
        return [line]
    for delimiter in _DELIMITERS:
        # A comma between brackets or bounds is part of a requirement.
        if len(cells := _cells(line, delimiter)) > 1 and not re.search(r"^pypi:.*[\[<>]", cells[0]):
            return cells
    try:
        return shlex.split(line.replace("\\", "\\\\"))
    except ValueError:
        return line.split()

"""A distinct name for each row, which stays the same when the list is edited."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from forkyard.batch.rows import Row
from forkyard.batch.secrets import without_secrets
from forkyard.errors import InputError
from forkyard.images.environments import check_new_name
from forkyard.sources.archive import SUFFIX
from forkyard.sources.places import Places
from forkyard.sources.source import safe_name


def named(rows: Sequence[Row], places: Places, earlier: Mapping[str, str]) -> list[Row]:
    """The rows with their final names. `earlier` has those that a run has given, by key.

    Rows that want one name each get part of their key after it, so their order doesn't matter.
    """
    wanted = {row.key: _given(row.name) if row.name else _derived(row, places) for row in rows}
    names = {row.key: earlier[row.key] for row in rows if row.key in earlier}
    taken = {"base", *(name.lower() for name in names.values())}
    demand = Counter(name.lower() for name in wanted.values())
    given = Counter(wanted[row.key].lower() for row in rows if row.name)
    for row in rows:
        if row.key not in names:
            name = wanted[row.key]
            if name.lower() in taken or (given if row.name else demand)[name.lower()] > 1:
                name = f"{name[:119]}-{row.key[:8]}"
            names[row.key] = name
    return [replace(row, name=names[row.key]) for row in rows]


def _given(name: str) -> str:
    try:
        check_new_name(name)
    except InputError:
        return safe_name(without_secrets(name))
    return name


def _derived(row: Row, places: Places) -> str:
    if not row.source:
        return f"line-{row.line}"
    if slug := places.repository(row.source):
        stem = slug.replace("/", "__")
    else:
        last = re.split(r"[/:]", without_secrets(places.identity(row.source)).rstrip("/"))[-1]
        stem = SUFFIX.sub("", last).removesuffix(".git")
    if not (rev := row.options.rev):
        return safe_name(stem)
    return f"{safe_name(stem)}-{rev[:8] if re.fullmatch('[0-9a-f]{12,}', rev) else safe_name(rev)}"

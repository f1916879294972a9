"""How what was undone is reported."""

from collections.abc import Mapping

from forkyard.grading import rehearsal

_MOST = 50


def lines(roles: Mapping[str, str]) -> list[str]:
    """One for each file, from the role of each path."""
    every = [f"{roles[path]}: {path}" for path in rehearsal.leaves(list(roles))]
    shown = [line.encode(errors="replace").decode() for line in every[:_MOST]]
    return shown if len(every) <= _MOST else [*shown, f"more: {len(every) - _MOST} files"]

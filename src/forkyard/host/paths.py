"""Paths that a stranger's files name."""

import os
from pathlib import Path


def inside(root: Path, path: Path) -> Path | None:
    """The path with no link in it, unless that leads out of the folder."""
    real = Path(os.path.realpath(path))
    return real if real.is_relative_to(os.path.realpath(root)) else None

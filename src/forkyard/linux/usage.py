"""How much disk a writable layer takes. Runs through `Launcher.as_owner`."""

import os
import stat

from forkyard.linux.trees import Entry, Opened

_SMALLEST = 512
"""What an empty file counts as, since it takes an inode."""


def of_layer(path: str) -> int:
    """The bytes of all that is in a layer, a file with several names counted once."""
    sizes: dict[int, int] = {}
    with Opened(path) as root:
        _add(root, sizes)
    return sum(sizes.values())


def _add(folder: int, sizes: dict[int, int]) -> None:
    for name in os.listdir(folder):
        try:
            entry = Entry(folder, name)
            sizes[entry.status.st_ino] = max(entry.status.st_blocks * 512, _SMALLEST)
            if entry.kind == stat.S_IFDIR:
                with entry.open() as inner:
                    _add(inner, sizes)
        except FileNotFoundError:
            continue  # A running process removed it meanwhile.

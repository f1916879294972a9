"""A log read back, as steps with the end of their output."""

import re
from dataclasses import dataclass
from pathlib import Path

_HEADING = re.compile(r"\n *(\d+\.\d) ([>!]) (.*)")
_PREFIX = re.compile(r"\n *\d+\.\d \| ?")


@dataclass(frozen=True)
class Stage:
    """A step or a warning, and the output that followed it."""

    title: str
    is_warning: bool
    seconds: float
    output: str


def read_stages(log: Path, room: int) -> list[Stage]:
    """The stages, with about `room` characters of output in all. A missing log has none."""
    try:
        text = log.read_text(encoding="utf-8", errors="replace").rstrip("\n")
    except OSError:
        return []
    first, *parts = _HEADING.split(f"\n{text}")
    if first.strip():
        parts = ["0.0", ">", "Starting", first, *parts]
    starts, marks, titles, outputs = (parts[n::4] for n in range(4))
    share = _share([len(output) for output in outputs], room)
    ends = [*starts[1:], *starts[-1:]]
    return [
        Stage(title, mark == "!", float(end) - float(start), _end(output, share))
        for title, mark, start, end, output in zip(
            titles, marks, starts, ends, outputs, strict=True
        )
    ]


def _share(sizes: list[int], room: int) -> int:
    """The most that each may keep. What the short ones leave goes to the longer."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > room:
            return room // (len(sizes) - done)
        room -= size
    return max(sizes, default=0)


def _end(output: str, room: int) -> str:
    if len(output) <= room:
        return _PREFIX.sub("\n", output).lstrip("\n")
    _, newline, lines = output[len(output) - room :].partition("\n")
    return "[The start is in the log file.]" + _PREFIX.sub("\n", newline + lines)

"""An item's log: all that `progress` reported, with times, as bounded and harmless text.

0.4 > a step
0.5 | its output
2.1 ! a warning
"""

import re
import time
from collections import deque
from pathlib import Path

from forkyard import progress
from forkyard.batch.secrets import without_secrets

_MARKS = {progress.DETAIL: "|", progress.STEP: ">", progress.WARNING: "!"}
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\([A-Z])")
_LONGEST_LINE = 2_000
_STEP_END = 64_000
"""How much is kept from each end of a step's output. In a large log, it is a sixteenth."""
_LARGE, _LARGEST = 2_000_000, 4_000_000


def harmless(text: str) -> str:
    """Without colours, and with a visible mark for anything else that a terminal would obey."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}"
        for c in _ESCAPES.sub("", text)
    )


class Log:
    """Writes as it hears, so that the file can be followed, and a kill loses little."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", encoding="utf-8", buffering=1)
        self._started = time.monotonic()
        self._size = self._head = self._held = self._dropped = 0
        self._tail: deque[str] = deque()

    def add(self, level: int, message: str) -> None:
        """Take one report. The further lines of a step are its first output."""
        first, *rest = message.splitlines() or [""]
        if level > progress.DETAIL:
            self._end_step()
            self._write(self._line(level, first))
        for text in rest if level > progress.DETAIL else [first, *rest]:
            self._add_output(self._line(progress.DETAIL, text))

    def close(self) -> None:
        """Write what was held back."""
        with self._file:
            self._end_step()

    def _line(self, level: int, text: str) -> str:
        if len(text) > _LONGEST_LINE:
            # In half a URL, a password no longer looks like one.
            text = re.sub(r"://\S*$", "://", text[:_LONGEST_LINE]) + " [...]"
        text = without_secrets(harmless(text))
        return f"{time.monotonic() - self._started:7.1f} {_MARKS[level]} {text}\n"

    def _add_output(self, line: str) -> None:
        room = _STEP_END if self._size < _LARGE else _STEP_END // 16
        if self._head < room:
            self._head += len(line)
            self._write(line)
            return
        self._tail.append(line)
        self._held += len(line)
        while self._held > room:
            self._held -= len(self._tail.popleft())
            self._dropped += 1

    def _end_step(self) -> None:
        if self._dropped:
            self._write(f"{self._tail[0].partition('|')[0]}| [{self._dropped} lines left out]\n")
        self._write("".join(self._tail))
        self._tail.clear()
        self._head = self._held = self._dropped = 0

    def _write(self, lines: str) -> None:
        if self._size < _LARGEST:
            self._size += self._file.write(lines)
            if self._size >= _LARGEST:
                self._file.write(self._line(progress.WARNING, "The log is full."))

"""A test command's output, kept within bounds."""

import re
from collections.abc import Callable

from forkyard.results.tally import one_line

_HEAD = 256 * 2**10
_TAIL = 768 * 2**10
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ANNOUNCED = re.compile(r"(?m)^(Error in .*:)\s+(?:! )?")
"""R says what went wrong on the next line."""
_ERRORS = (
    r"\berror(\[\w+\]| TS\d+)?: |^\[ERROR\] \S+:\[?\d|^e: |^\S+\.go:\d+:\d+: |undefined reference",
    r"^[\w.:]*Error( \[\w+\])?: |^\S+ \(\w+Error\)$|Fatal error|^CMake Error|\bERROR: |^Error in ",
    r"^\[ERROR\] (?!COMPILATION)\w|^> (?!Task|Configure)[A-Z]|^go: (?!downloading|finding)|^error ",
    r"^npm (ERR!|error) (?!code|errno|path|syscall)\w|ERR_PNPM|[Cc]ould not|Cannot"
    r"|not found|\*\*\*|:FAIL: |Assertion .* failed",
)
"""How compilers and package managers mark an error, the most telling first."""


def plain(output: str) -> str:
    """Without colours."""
    return _COLOUR.sub("", output)


def first_error(output: str) -> str:
    """The line of a tool's output that says best what went wrong, else the last."""
    output = _ANNOUNCED.sub(r"\1 ", plain(output))
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    marked = (line for pattern in _ERRORS for line in lines if re.search(pattern, line[:500]))
    return one_line(next(marked, lines[-1] if lines else ""))


class Console:
    """Keeps the start and the end of the output, and passes all of it on to `listener`."""

    def __init__(self, listener: Callable[[bytes], None] | None = None) -> None:
        self.size = 0
        self._listener = listener
        self._kept = bytearray()

    def write(self, data: bytes) -> None:
        """Add output."""
        self.size += len(data)
        self._kept += data
        if len(self._kept) > _HEAD + 2 * _TAIL:
            del self._kept[_HEAD:-_TAIL]
        if self._listener:
            self._listener(data)

    def text(self) -> str:
        """What was kept, with a mark where something was not."""
        kept = self._kept
        if (missing := self.size - _HEAD - _TAIL) > 0:
            kept = kept[:_HEAD] + b"\n[%d bytes left out]\n" % missing + kept[-_TAIL:]
        return plain(kept.decode(errors="replace"))

    def last_line(self) -> str:
        """The last line that is neither blank nor indented, which is where errors are stated."""
        lines = self._kept[-4096:].decode(errors="replace").splitlines()
        return one_line(next((line for line in reversed(lines) if line[:1].strip()), ""))

"""A test command's output, kept within bounds."""

from collections.abc import Callable

from forkyard.results.tally import one_line

_HEAD = 256 * 2**10
_TAIL = 768 * 2**10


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
        return kept.decode(errors="replace")

    def last_line(self) -> str:
        """The last line that is neither blank nor indented, which is where errors are stated."""
        lines = self._kept[-4096:].decode(errors="replace").splitlines()
        return one_line(next((line for line in reversed(lines) if line[:1].strip()), ""))

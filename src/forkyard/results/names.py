"""Tells apart tests that their runner gives the same name."""

from collections import Counter


class Names:
    """The second of a name is "name #2"."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        """The id of the next test that has this name."""
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} #{self._seen[name]}"

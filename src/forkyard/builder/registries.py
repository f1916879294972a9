"""Answers rules' questions about packages, from the user's own mirrors."""

from collections.abc import Sequence
from datetime import datetime

from forkyard.store.store import Store


class Registries:
    """Each part is imported on first use, since most builds ask nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def debian_files(self, name: str) -> Sequence[tuple[str, str]]:
        """The path and the package of each header, library, program or .pc file of this name."""
        from forkyard.images import debian_contents

        return debian_contents.files_named(self._store, name)

    def python_modules(self, distribution: str, as_of: datetime) -> frozenset[str]:
        """The modules and packages, as dotted names, in the release that was current then."""
        from forkyard.images import python_contents

        return python_contents.modules(self._store, distribution, as_of)

"""Which tests this run is for. forkyard.results.events.Plan is the other side."""

import os

from .claim import FOLDER

_content = {}


class Plan(object):
    """The user's selection, less what earlier runs have dealt with.

    A test's *lineage* is its id and every id that it lies under: its class, file and folders.
    """

    def __init__(self, journal, normalise):
        content = _read()
        self._journal = journal
        self._done = set(content.get("done", ()))
        self.abandoned = set(content.get("abandoned", ()))
        self.partial = bool(content)
        self.selected = {}
        for spelling in content.get("selected", ()):
            self.selected.setdefault(normalise(spelling), []).append(spelling)
        self._recognised = set()

    def wants(self, name, lineage):
        """Whether to run this test now."""
        if self.selected and not self.recognise(lineage):
            return False
        return name not in self._done and self.abandoned.isdisjoint(lineage)

    def recognise(self, names):
        """Whether any of the names is selected. Reports that those exist."""
        found = [name for name in names if name in self.selected]
        for name in set(found) - self._recognised:
            self._recognised.add(name)
            self._journal.emit_each("recognised", self.selected[name])
        return bool(found)


def prefixes(name, separators):
    """The name, and each start of it that one of the separators follows."""
    found = [name]
    for separator in separators:
        end = name.find(separator)
        while end != -1:
            found.append(name[:end])
            end = name.find(separator, end + len(separator))
    return found


def is_abandoned(name):
    """Whether an earlier run hung or died in this module, class or folder."""
    return name in _read().get("abandoned", ())


def _read():
    path = os.path.join(FOLDER, "plan")
    if not _content and os.path.exists(path):
        import json

        with open(path, "rb") as file:
            _content.update(json.loads(file.read().decode("utf-8")))
    return _content

"""Appends events to the report. forkyard.results.events defines them."""

import posix

from .claim import FOLDER

_Text = type(b"".decode())
_ESCAPES = {code: _Text("\\u%04x") % code for code in list(range(32)) + [34, 92]}
_LONGEST_MESSAGE = 500


class Journal(object):
    """Writes nothing from a forked child, and uses nothing that a test is likely to patch."""

    # pyfakefs replaces such functions where they are a module's globals, but not in a class.
    _open, _write, _close, _getpid = posix.open, posix.write, posix.close, posix.getpid
    _flags = posix.O_WRONLY | posix.O_APPEND

    def __init__(self):
        self._pid = self._getpid()

    def emit(self, event, **fields):
        """Append one event, whose fields are strings."""
        self._append(_line(event, fields))

    def emit_each(self, event, ids):
        """Append the same event for many ids."""
        self._append(b"".join(_line(event, {"id": name}) for name in ids))

    def _append(self, data):
        if self._getpid() != self._pid:
            return
        try:
            # Opened each time, since tests close and count descriptors.
            descriptor = self._open(FOLDER + "/report", self._flags)
            try:
                self._write(descriptor, data)
            finally:
                self._close(descriptor)
        except OSError:
            pass  # The test has used up some limit. What goes unreported counts as an error.


def text(value):
    """Any value as Unicode, though a test's exception may have any `__str__`."""
    for convert in (_Text, str):
        if isinstance(value, (bytes, _Text)):
            break
        try:
            value = convert(value)
        except Exception:  # noqa: BLE001
            continue
    if isinstance(value, _Text):
        value = value.encode("utf-8", "backslashreplace")
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else _Text("?")


def first_line(value):
    """The start of a value's text, short enough for a message."""
    line, _, rest = text(value).strip().partition("\n")
    if line.rstrip().endswith("Error:"):  # Its message starts on a later line.
        later = (each.strip() for each in rest.splitlines() if each.lower() != each.upper())
        line = line.rstrip() + " " + next(later, "")
    return line[:_LONGEST_MESSAGE]


def describe(error):
    """An exception in one line."""
    return (type(error).__name__ + ": " + first_line(error)).rstrip(": ")


def _line(event, fields):
    parts = ['{"event":"' + event + '"']
    for name, value in fields.items():
        parts.append('"' + name + '":"' + text(value).translate(_ESCAPES) + '"')
    return (",".join(parts) + "}\n").encode("utf-8")

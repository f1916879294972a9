"""Notices a test that tries the network, even in a child process or behind an `except`."""

import posix

_NOTE = " [tried the network]"
_ROOM = 470
_COUNTERS = ((b"Ip:", b"OutNoRoutes"), (b"Udp:", b"NoPorts"))
"""A sandbox without network counts packets that have no route, and queries to no name server."""


class Traffic(object):
    """Compares the sandbox's counters with those at a test's start."""

    _open, _read, _close = posix.open, posix.read, posix.close

    def __init__(self):
        self._before = None

    def mark(self):
        self._before = self._lost()

    def noted(self, message):
        """A failure's message, with a note if packets were lost since the mark."""
        now = self._lost()
        is_known = None not in (now, self._before)
        return message[:_ROOM] + _NOTE if is_known and now != self._before else message

    def _lost(self):
        try:
            descriptor = self._open("/proc/net/snmp", posix.O_RDONLY)
            try:
                lines = self._read(descriptor, 2**14).splitlines()
            finally:
                self._close(descriptor)
        except OSError:
            return None
        rows = [line.split() for line in lines]
        return [
            count
            for names, counts in zip(rows[::2], rows[1::2])
            for name, count in zip(names, counts)
            if (names[0], name) in _COUNTERS
        ]

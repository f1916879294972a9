"""Keeps a forked child from holding its parent's pipes, ports and namespaces open."""

import contextlib
import os
import weakref
from typing import Protocol, TypeVar


class _File(Protocol):
    def fileno(self) -> int: ...


F = TypeVar("F", bound=_File)

_withheld: weakref.WeakSet[_File] = weakref.WeakSet()


def withheld(file: F) -> F:
    """The same object, whose descriptor will lead nowhere in a forked child."""
    _withheld.add(file)
    return file


def _let_go() -> None:
    # Closing them would free numbers that the inherited objects still take for their own.
    if not _withheld:
        return
    null = os.open(os.devnull, os.O_RDWR)
    for file in list(_withheld):
        with contextlib.suppress(OSError, ValueError):  # It was closed already.
            os.dup2(null, file.fileno(), inheritable=False)
    os.close(null)
    _withheld.clear()


os.register_at_fork(after_in_child=_let_go)

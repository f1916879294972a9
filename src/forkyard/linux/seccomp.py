"""The seccomp filter: no mounts, no namespaces, and none of the kernel's riskier parts."""

import errno
import os
import struct

from forkyard.linux import syscall_table as table

# Per machine: its column in the table, and its AUDIT_ARCH value.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW = 0x7FFF0000
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16

_NAMESPACE_FLAGS = 0x7E020000
_SOCKET_FAMILIES = (1, 2, 10, 16)
"""Unix, IPv4, IPv6 and netlink. Others reach past a network namespace, or load kernel modules."""
_HARMLESS_PERSONALITIES = (0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)


def build(*, fake_chown: bool) -> bytes:
    """The filter for this machine.

    With one mapped id every chown to another user fails, and many packages' installers with it.
    `fake_chown` makes those calls succeed without effect.
    """
    column, architecture = _MACHINES[os.uname().machine]
    allow, deny, absent = _op(_RETURN, _ALLOW), _fail(errno.EPERM), _fail(errno.ENOSYS)
    actions = dict.fromkeys(table.DENIED.values(), deny)
    if fake_chown:
        actions |= dict.fromkeys(table.CHOWN.values(), _fail(0))
    by_family = _switch(_IF_EQUAL, _SOCKET_FAMILIES, allow, _fail(errno.EAFNOSUPPORT))
    actions |= {
        table.INSPECTED["clone"]: _switch(_IF_ANY_BIT, (_NAMESPACE_FLAGS,), deny, allow),
        table.INSPECTED["socket"]: by_family,
        table.INSPECTED["socketpair"]: by_family,
        table.INSPECTED["personality"]: _switch(_IF_EQUAL, _HARMLESS_PERSONALITIES, allow, deny),
        # A filter can't read clone3's flags. Told that it is absent, libc falls back to clone.
        (table.CLONE3, table.CLONE3): absent,
    }
    by_number = {numbers[column]: action for numbers, action in actions.items()}
    by_number |= dict.fromkeys(table.UNASSIGNED[column], absent)
    row = [by_number.get(number, allow) for number in range(table.FIRST_UNREVIEWED)] + [absent]
    ranges = [(at, action) for at, action in enumerate(row) if at == 0 or action != row[at - 1]]
    native = _op(_LOAD, _ARCHITECTURE) + _op(_IF_EQUAL, architecture, 1) + absent
    return native + _op(_LOAD, _NUMBER) + _search(ranges)


def pinning() -> bytes:
    """A further filter, under which a process that asks for other cores stays on those it has."""
    number = table.SET_AFFINITY[_MACHINES[os.uname().machine][0]]
    return _op(_LOAD, _NUMBER) + _op(_IF_EQUAL, number, 1) + _op(_RETURN, _ALLOW) + _fail(0)


def _op(code: int, value: int, skip_if_true: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, 0, value)


def _fail(code: int) -> bytes:
    return _op(_RETURN, 0x50000 | code)


def _switch(test: int, values: tuple[int, ...], matched: bytes, otherwise: bytes) -> bytes:
    tests = [_op(test, value, len(values) - index) for index, value in enumerate(values)]
    return _op(_LOAD, _FIRST_ARGUMENT) + b"".join(tests) + otherwise + matched


def _search(ranges: list[tuple[int, bytes]]) -> bytes:
    # The kernel runs a new filter once for every call number. A list costs it 3 ms, a tree 0.2.
    if len(ranges) == 1:
        return ranges[0][1]
    middle = len(ranges) // 2
    below = _search(ranges[:middle])
    return _op(_IF_AT_LEAST, ranges[middle][0], len(below) // 8) + below + _search(ranges[middle:])

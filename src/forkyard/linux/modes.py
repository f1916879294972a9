"""Modes as chmod takes them: octal, or clauses such as u+x,go-w."""

import re

_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_CLAUSE = r"([ugoa]*)([-+=])([rwxXst]*)"


def is_mode(text: str) -> bool:
    return bool(re.fullmatch(rf"0*[0-7]{{1,4}}|{_CLAUSE}(,{_CLAUSE})*", text))


def changed(mode: int, text: str, *, is_folder: bool) -> int:
    """Without text, it stays."""
    if text.isdecimal():
        return int(text, 8)
    for who, operator, what in re.findall(_CLAUSE, text):
        what = what.replace("X", "x" if is_folder or mode & 0o111 else "")
        mask = _WHO["a"] if "a" in who or not who else sum(_WHO[each] for each in set(who))
        bits = mask & sum(_WHAT[each] for each in set(what))
        mode = {"+": mode | bits, "-": mode & ~bits, "=": mode & ~mask | bits}[operator]
    return mode

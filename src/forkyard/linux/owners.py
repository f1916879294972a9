"""Owners that have no id here, as with one mapped id. They are written down, for exports.

Only files and folders can have an attribute. A link or a pipe is taken to belong to the owner that
is written on its folder, unless that has a further attribute for it.
"""

import contextlib
import errno
import hashlib
import os
import stat

RECORD = "user.forkyard.owner"

Owner = tuple[int, int]


def give(path: str, owner: Owner) -> None:
    """Change a path's owner, or else write it down. Follows no link."""
    try:
        os.lchown(path, *owner)
        is_real = True
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        is_real = False
    holder, name = _place(path, os.lstat(path))
    inherited = None if holder == path else _read(holder, RECORD)
    # A folder has room for about a hundred exceptions.
    with contextlib.suppress(OSError):
        if inherited == owner or (is_real and not inherited):
            os.removexattr(holder, name)
        else:
            os.setxattr(holder, name, b"%d:%d" % owner)


def of(path: str, status: os.stat_result) -> Owner:
    """Whose a path is meant to be."""
    holder, name = _place(path, status)
    written = _read(holder, name) or (None if holder == path else _read(holder, RECORD))
    return written or (status.st_uid, status.st_gid)


def _place(path: str, status: os.stat_result) -> tuple[str, str]:
    if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return path, RECORD
    folder, name = os.path.split(path)
    return folder or ".", f"{RECORD}.{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"


def _read(path: str, name: str) -> Owner | None:
    try:
        user, group = os.getxattr(path, name).split(b":")
        return int(user), int(group)
    except (OSError, ValueError):
        return None

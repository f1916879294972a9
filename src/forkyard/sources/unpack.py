"""Checking and unpacking an archive that may be hostile."""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path

from forkyard.errors import InputError
from forkyard.host.settings import Settings
from forkyard.sources import members
from forkyard.sources.limits import Allowance
from forkyard.sources.members import Kind, Member

_Parts = tuple[str, ...]
_MAX_DEPTH = 200
_MAX_LINKS = 40


def survey(path: Path, label: str, settings: Settings) -> tuple[str, dict[str, float]]:
    """Check an archive without writing. Returns its top folder, if any, and its files' times."""
    times = {}

    def note(parts: _Parts, member: Member) -> None:
        if member.kind == "file":
            times["/".join(parts)] = member.mtime

    return _walk(path, label, settings, note), times


def unpack(path: Path, top: str, into: Path, label: str, settings: Settings) -> None:
    """Write what is under `top` to the empty folder `into`."""

    def place(parts: _Parts) -> Path:
        return into.joinpath(*parts[1 if top else 0 :])

    def write(parts: _Parts, member: Member) -> None:
        path = place(parts)
        if member.kind == "folder":
            path.mkdir(parents=True, exist_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.kind == "symlink":
            path.unlink(missing_ok=True)
            path.symlink_to(member.target)
        elif member.kind == "file":
            with path.open("wb") as file:
                file.writelines(member.chunks())
            path.chmod(0o755 if member.executable else 0o644)
        elif (original := place(_split(member.target))) != path:
            shutil.copy(original, path)

    _walk(path, label, settings, write)


def _walk(path: Path, label: str, settings: Settings, act: Callable[[_Parts, Member], None]) -> str:
    layout = _Layout(Allowance(label, settings))

    def admit(member: Member) -> None:
        if parts := layout.admit(member):
            act(parts, member)

    try:
        members.visit(path, admit)
        return layout.finish()
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENAMETOOLONG, errno.EINVAL):
            raise
        raise InputError(
            f"Can't unpack {label}: {error}.",
            "Download or make the archive again. If it is a file of a project, give the folder.",
        ) from error


class _Layout:
    """The tree that the members so far describe. Raises ValueError for one that is unsafe.

    No path ever changes its kind, so nothing can be written through a link.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._kinds: dict[_Parts, Kind] = {}
        self._sizes: dict[_Parts, int] = {}
        self._links: dict[_Parts, str] = {}

    def admit(self, member: Member) -> _Parts:
        """Record a member and return its path, which is empty for one to leave out."""
        parts = _split(member.name)
        size = self._original_size(member) if member.kind == "hardlink" else member.size
        self._allowance.spend(size)
        if not parts or member.kind == "special" or _is_baggage(parts):
            return ()
        for depth in range(1, len(parts)):
            if parts[:depth] not in self._kinds:
                self._allowance.spend(0)
            self._claim(parts[:depth], "folder", member)
        self._claim(parts, "file" if member.kind == "hardlink" else member.kind, member)
        if member.kind == "symlink":
            self._links[parts] = member.target
        elif member.kind != "folder":
            self._sizes[parts] = size
        return parts

    def finish(self) -> str:
        """Check the links, now that all are known, and return the sole top folder or ""."""
        if not self._sizes:
            raise ValueError("it holds no files")
        tops = [parts for parts in self._kinds if len(parts) == 1]
        top = tops[0] if len(tops) == 1 and self._kinds[tops[0]] == "folder" else ()
        for parts, target in self._links.items():
            if self._escapes(parts, len(top)):
                raise ValueError(f"the link {'/'.join(parts)!r} points outside it, to {target!r}")
        return "".join(top)

    def _claim(self, parts: _Parts, kind: Kind, member: Member) -> None:
        if (held := self._kinds.setdefault(parts, kind)) != kind:
            raise ValueError(f"{member.name!r} would go through or over a {held}")

    def _original_size(self, link: Member) -> int:
        if (size := self._sizes.get(_split(link.target))) is None:
            raise ValueError(f"the hard link {link.name!r} points outside its files")
        return size

    def _escapes(self, link: _Parts, floor: int) -> bool:
        here, ahead, followed = list(link[:-1]), [link[-1]], 0
        while ahead and followed <= _MAX_LINKS:
            step = ahead.pop()
            if step == "..":
                if len(here) <= floor:
                    return True
                here.pop()
            elif (target := self._links.get((*here, step))) is not None:
                if not target or target.startswith("/"):
                    return True
                ahead += reversed(target.split("/"))
                followed += 1
            elif step not in ("", "."):
                here.append(step)
        return False


def _split(name: str) -> _Parts:
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if name.startswith("/") or ".." in parts:
        raise ValueError(f"{name!r} points outside it")
    if len(parts) > _MAX_DEPTH:
        raise ValueError(f"it nests more than {_MAX_DEPTH} folders")
    return parts


def _is_baggage(parts: _Parts) -> bool:
    """What macOS adds beside the top folder, and a repository with its hooks and remotes."""
    return parts[0] == "__MACOSX" or parts[-1].startswith("._") or ".git" in parts[:2]

"""Chooses the Debian packages that supply what is missing."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from forkyard.ecosystems.rules import Registries
from forkyard.ecosystems.system import lore
from forkyard.ecosystems.system.missing_files import Complaint

_INCLUDE = r"/usr/include/(?:\w+-linux-gnu/)?"
_BIN = r"(?:/usr)?/s?bin/"
_MOST_RIVALS = 4
"""A header that more packages have in folders of their own, such as config.h, names none."""


def candidates(registries: Registries, complaint: Complaint) -> list[str]:
    """Each choice that would do, best first, as package names with spaces between."""
    name = complaint.name
    if lore.USELESS_FILES.fullmatch(posixpath.basename(name)):
        return []
    match complaint.kind:
        case "header":
            return _header(registries, name)
        case "pkg-config":
            return _first(registries, [f"{name}.pc", *_cmake_files(name)])
        case "cmake":
            guesses = [*_cmake_files(name), f"{name}.pc", f"lib{name}.pc", f"lib{name}.so"]
            return _first(registries, guesses) or _program(registries, name)
        case "link":
            return _first(registries, [f"lib{name}.so", f"lib{name}.a"])
        case "shared" if re.fullmatch(r"lib[^/]+\.so[.\d]*", name):
            return _first(registries, [name])
        case "shared" | "wrapped":
            return _wrapped(registries, name)
        case "typelib":
            versions = [""] if "-" in name else ["-3.0", "-2.0", "-1.0", "-4", "-0.7", "-0.18"]
            return _first(registries, [f"{name}{version}.typelib" for version in versions])
        case "mentioned" if name.lower() not in lore.WELL_KNOWN:
            return []
        case _:
            return _program(registries, name)


def _header(registries: Registries, name: str) -> list[str]:
    """The package that has it where compilers look, else in the nearest folder to that."""
    if name in lore.DEFAULTS:
        return [lore.DEFAULTS[name]]
    pattern = rf"{_INCLUDE}((?:[^/]+/){{0,2}}){re.escape(name)}"
    found = [
        (match[1].count("/"), package)
        for path, package in _files(registries, posixpath.basename(name))
        if (match := re.fullmatch(pattern, path))
    ]
    nearest = min((depth for depth, _ in found), default=0)
    packages = _ranked(package for depth, package in found if depth == nearest)
    return [] if nearest and len(packages) > _MOST_RIVALS else packages


def _wrapped(registries: Registries, name: str) -> list[str]:
    """Wrappers try the names of every platform: "cairo", "libcairo-2", "libcairo.so.2"."""
    stem = re.sub(r"^lib|(\.\d+)*\.(so[.\d]*|dylib|dll)$", "", name)
    stem = lore.LIBRARY_NAMES.get(stem.lower(), stem)
    for each in dict.fromkeys((stem, re.sub(r"-?\d+$", "", stem))):
        found = _files(registries, f"lib{each}.so")
        if packages := _ranked(package for path, package in found if not path.endswith(".so")):
            return packages[:1]
    return []


def _program(registries: Registries, name: str) -> list[str]:
    name = re.sub(f"^{_BIN}", "", name)
    for spelling in dict.fromkeys((name, name.lower())):
        if spelling in lore.DEFAULTS:
            return [lore.DEFAULTS[spelling]]
        found = _files(registries, spelling)
        pattern = _BIN + re.escape(spelling)
        if packages := _ranked(package for path, package in found if re.fullmatch(pattern, path)):
            return packages[:1]
    return []


def _first(registries: Registries, names: Iterable[str]) -> list[str]:
    """The packages of the first of these files that Debian has."""
    for name in names:
        if name in lore.DEFAULTS:
            return [lore.DEFAULTS[name]]
        found = _files(registries, name)
        same = (package for path, package in found if path.lower().endswith(f"/{name.lower()}"))
        if packages := _ranked(same):
            return packages
    return []


def _cmake_files(name: str) -> list[str]:
    return [f"{name}Config.cmake", f"{name}-config.cmake"]


def _files(registries: Registries, name: str) -> Iterator[tuple[str, str]]:
    found = registries.debian_files(name) if "/" not in name else ()
    return (each for each in found if not lore.USELESS_PACKAGES.fullmatch(each[1]))


def _ranked(packages: Iterable[str]) -> list[str]:
    """The index has put those first that most others depend on."""
    return sorted(dict.fromkeys(packages), key=lambda package: package not in lore.PREFERRED)

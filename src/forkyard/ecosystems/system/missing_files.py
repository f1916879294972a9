"""How tools word it when a header, a library or a program is missing."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal[
    "header",
    "pkg-config",
    "cmake",
    "link",
    "shared",
    "wrapped",
    "typelib",
    "program",
    "spawned",
    "mentioned",
]
"""What a name stands for. A "wrapped" library is named as people name it. What is "spawned" may be
a program or any other file, and what is only "mentioned" may be anything."""


class Complaint(NamedTuple):
    """Something that is said to be missing, and the words that say so."""

    kind: Kind
    name: str
    evidence: str


class Wording(NamedTuple):
    """A pattern in which <> is a name, quoted or not. Without one, it implies `name`."""

    kind: Kind
    pattern: str
    name: str = ""


_NAME = (
    r"""(?<![\w./+-])['"`\u2018]?(?P<name>[\w/][\w./+-]{0,99})(?<![.-])(?![\w/+-])['"`\u2019]?"""
)
_CANNOT = r"(?i:(?:could ?n[o']t|can ?n?[o']t|unable to|failed to) (?:find|locate|load))(?: the)?"
_ABSENT = r"(?:(?:is |was )?not|isn't|could not be) (?:found|installed|available)"
_TOOL = r"(?:executable|binary|command|program|utility)"
_NO_FILE = "No such file or directory"

HEADERS = (
    Wording("header", rf"fatal error: <>(?:: {_NO_FILE}| file not found)"),
    Wording("header", r"ERROR: C\S* header <> not found"),
    Wording("pkg-config", r"Package <> was not found in the pkg-config search path"),
    Wording("pkg-config", r"Package <>, required by '\S+', not found"),
    Wording("pkg-config", r"No package <> found"),
    Wording("pkg-config", r"pkg-config(?: --[\w-]+)+ <>' returned non-zero"),
    Wording("pkg-config", r"PackageNotFoundError: <> not found"),
    Wording("pkg-config", r"ERROR: Dependency <> (?:is required but )?not found"),
    Wording("pkg-config", r"Run-time dependency <> found: NO.*\nLooking for a fallback"),
    Wording("pkg-config", r"The system library <> required by crate"),
    Wording("pkg-config", r"(?m)^ +- <>\s+Call Stack.*\n.*FindPkgConfig"),
    Wording("header", r"Could not find directory of OpenSSL installation", "openssl/ssl.h"),
    Wording("header", r"configure: error: .{0,60}?(?=[\w/]+\.h\b)<>"),
    # After "-- ", CMake is only reporting on something optional.
    Wording("cmake", r"(?<!-- )Could NOT find <>"),
    Wording("cmake", r"Could not find a package configuration file provided by\s+<>"),
    Wording("header", r"make sure the libxml2 and libxslt development", "libxslt/xslt.h"),
    Wording("header", r"library files could not be found for zlib", "zlib.h"),
    Wording("header", r"library files could not be found for jpeg", "jpeglib.h"),
)

LIBRARIES = (
    Wording("link", r"cannot find -l(?P<name>[\w.+-]*[\w+])"),
    Wording("link", r"ERROR: C\S* (?:shared or static )?library <> not found"),
    Wording("link", r"configure: error: .{0,60}?\blib(?!rar)(?P<name>[\w+-]+)"),
    Wording("shared", r"<>: cannot open shared object file"),
    Wording("wrapped", r"(?:no|locate a) library called <>"),
    Wording("wrapped", r"failed to load a library: <>"),
    Wording("wrapped", rf"<> (?:shared |C )?library {_ABSENT}"),
    Wording("wrapped", rf"[Ll]ibrary <> {_ABSENT}"),
    Wording("wrapped", rf"{_CANNOT} <> (?:shared |C )?library"),
    Wording("wrapped", rf"{_CANNOT} (?:lib |library |(?=lib(?!rar)\w))<>"),
    Wording("wrapped", rf"(?=lib(?!rar)\w)<> {_ABSENT}"),
    Wording("typelib", r"Namespace <> not available(?: for version (?P<version>[\d.]*\d))?"),
    Wording("typelib", r"Typelib file for namespace <>(?:, version '(?P<version>[\d.]+)')?"),
)

PROGRAMS = (
    Wording("program", r"<>: command not found"),
    Wording("program", r"sh: \d+: <>: not found"),
    Wording("program", rf"(?:\benv|make(?:\[\d+\])?): <>: (?:{_NO_FILE}|Command not found)"),
    Wording("program", rf"(?:unable to execute|command) <>(?: failed)?: {_NO_FILE}"),
    Wording("program", r"failed to execute (?:\[|PosixPath\()?(?=')<>"),
    Wording("program", r"exec: <>: executable file not found"),
    Wording("program", r"spawn(?:Sync)? <> ENOENT"),
    Wording("program", r"Cannot run program <>(?: \(in directory [^)]*\))?: error=2"),
    Wording("program", rf"ENOENT: {_NO_FILE} - (?!/)<>"),
    Wording("program", r"is <> not installed\?"),
    Wording("program", r"Can't exec <>: "),
    Wording("program", r"ERROR: Program <> not found"),
    Wording("program", r"Could not find `protoc`", "protoc"),
    Wording("program", r"Unable to find libclang", "libclang"),
    Wording("program", r"possibly undefined macro: AX_", "autoconf-archive"),
    Wording("spawned", rf"\[Errno 2\] {_NO_FILE}: (?:PosixPath\()?(?='[\w./+-]+')<>"),
    Wording("program", rf"<> {_TOOL} {_ABSENT}"),
    Wording("program", rf"(?i:{_TOOL}) <> {_ABSENT}"),
    Wording("program", rf"(?:{_CANNOT}|No) <> (?:{_TOOL}|exe)\b"),
    Wording("program", rf"{_CANNOT} {_TOOL}:? <>"),
    Wording("program", r"<> (?:is |was )?not (?:found |available )?[io]n (?:\w+ )?\$?(?i:path)\b"),
    Wording("program", r"<> is not installed or"),
    Wording("program", rf"\b(?=\w+[_-]config\b)<> {_ABSENT}"),
    Wording("program", r"No pandoc was found", "pandoc"),
    Wording("program", r"Couldn't find ff(?:mpeg|probe) or av", "ffmpeg"),
    Wording("program", r"because latex could not be found", "latex"),
    Wording("program", r"GraphViz's executables not found", "dot"),
    Wording("program", r"A GDAL API version must be specified", "gdal-config"),
    Wording("program", r"can't find Rust compiler|Cargo, the Rust package manager, is", "cargo"),
    Wording("program", r"JAVA_HOME is not set|No JVM shared library|Java gateway process", "java"),
    Wording("program", r"No CMAKE_Fortran_COMPILER|Unknown compiler\(s\): \S*gfortran", "gfortran"),
    Wording("mentioned", r"<> must be installed"),
    Wording("mentioned", r"Is <> installed"),
    Wording("mentioned", rf"<> (?:{_ABSENT}|(?:is )?(?:missing|required|needed))"),
    Wording("mentioned", rf"(?:\b(?i:requires?|needs?|missing|no)|{_CANNOT}) <>"),
)


def find(wordings: tuple[Wording, ...], text: str) -> Iterator[Complaint]:
    """What the text says in any of these wordings."""
    lines = "\n".join(dict.fromkeys(text.splitlines()))  # A suite says one thing many times.
    for wording in wordings:
        for match in re.finditer(wording.pattern.replace("<>", _NAME), lines):
            parts = match.groupdict()
            name = "-".join(filter(None, (parts.get("name"), parts.get("version"))))
            yield Complaint(wording.kind, wording.name or name, match[0])

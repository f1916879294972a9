"""What each instruction takes. A whole file is checked before any of it runs."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from forkyard.docker import syntax
from forkyard.docker.syntax import Heredoc, Instruction
from forkyard.docker.words import Malformed, Words
from forkyard.errors import InputError

_COPYING = ("chown", "chmod", "link", "exclude")
_FLAGS = {
    "FROM": ("platform",),
    "RUN": ("mount", "network"),
    "COPY": (*_COPYING, "from", "parents"),
    "ADD": (*_COPYING, "checksum", "keep-git-dir", "unpack"),
    "HEALTHCHECK": ("interval", "timeout", "start-period", "start-interval", "retries"),
} | dict.fromkeys(
    ("ARG", "CMD", "ENTRYPOINT", "ENV", "EXPOSE", "LABEL", "MAINTAINER", "ONBUILD", "SHELL"), ()
)
_FLAGS |= dict.fromkeys(("STOPSIGNAL", "USER", "VOLUME", "WORKDIR"), ())
_REPEATABLE = ("mount", "exclude")
_MOUNTS = {
    "bind": ("source", "from", "rw", "ro"),
    "cache": ("id", "sharing", "source", "from", "rw", "ro", "mode", "uid", "gid"),
    "tmpfs": ("size", "rw", "ro"),
    "secret": ("id", "source", "env", "required", "mode", "uid", "gid"),
}
_SYNONYMS = {"dst": "target", "destination": "target", "src": "source"}
_SYNONYMS |= {"readwrite": "rw", "readonly": "ro"}
_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


class Stage(NamedTuple):
    start: Instruction
    """Its FROM."""
    name: str
    """In lower case, or empty."""
    instructions: list[Instruction]


class Dockerfile(NamedTuple):
    arguments: list[Instruction]
    """The ARGs before the first FROM."""
    stages: list[Stage]


def parse(text: str, file: str) -> Dockerfile:
    """Raises InputError, with the line, for whatever is malformed or not supported."""
    found = Dockerfile([], [])
    for instruction in syntax.read(text, file):
        with instruction.blamed():
            check(instruction)
            if instruction.name == "FROM":
                found.stages.append(_stage(instruction, found.stages))
            elif found.stages:
                found.stages[-1].instructions.append(instruction)
            elif instruction.name == "ARG":
                found.arguments.append(instruction)
            else:
                raise Malformed(f"{instruction.name} comes before any FROM")
    if not found.stages:
        raise InputError(f"{file} has no FROM.", "Start it with one, such as FROM base.")
    return found


def check(instruction: Instruction) -> None:
    """Raises Malformed."""
    name, words = instruction.name, Words(None, instruction.escape)
    if name not in _FLAGS:
        raise Malformed(f"{name[:40]} is not an instruction")
    for flag, _ in instruction.flags:
        if flag not in _FLAGS[name]:
            raise Malformed(f"{name} --{flag} is not supported")
        if flag not in _REPEATABLE and len(instruction.every(flag)) > 1:
            raise Malformed(f"--{flag} is given twice")
    if not instruction.text and name not in ("CMD", "ENTRYPOINT"):
        raise Malformed(f"{name} needs an argument")
    match name:
        case "ENV" | "LABEL":
            list(pairs(instruction, words))
        case "COPY" | "ADD":
            transfer(instruction, words)
        case "RUN":
            _check_run(instruction, words)
        case "SHELL" if not instruction.array:
            raise Malformed("SHELL takes a JSON array")
        case "HEALTHCHECK" if not re.fullmatch(r"(?is)NONE|CMD\s+\S.*", instruction.text):
            raise Malformed("HEALTHCHECK takes NONE, or CMD and a command")
        case "ONBUILD":
            trigger(instruction.whole.split(maxsplit=1)[1], instruction.file)
        case "ARG" | "EXPOSE" | "STOPSIGNAL" | "USER" | "WORKDIR" | "FROM":
            words.expand(instruction.text)
        case _:
            _ = instruction.array


def trigger(text: str, file: str) -> Instruction:
    """The instruction that an ONBUILD holds. Raises Malformed."""
    try:
        (inner,) = syntax.read(text, file)
    except (InputError, ValueError):
        raise Malformed(f"ONBUILD can't hold {text[:40]!r}") from None
    if inner.name in ("FROM", "MAINTAINER", "ONBUILD"):
        raise Malformed(f"ONBUILD can't hold {inner.name}")
    check(inner)
    return inner


def pairs(instruction: Instruction, words: Words) -> Iterator[tuple[str, str]]:
    """The names and values of an ENV or a LABEL, in either form."""
    written = words.split(instruction.text)
    if "=" not in written[0] and len(written) > 1:
        yield words.expand(written[0]), words.expand(instruction.text[len(written[0]) :].strip())
        return
    for name, equals, value in (word.partition("=") for word in written):
        if not (name and equals):
            raise Malformed(f"{name + equals + value!r} is not NAME=VALUE")
        yield words.expand(name), words.expand(value)


def transfer(instruction: Instruction, words: Words) -> tuple[list[str | Heredoc], str]:
    """The sources and the destination of a COPY or an ADD."""
    written = instruction.array or re.sub(r"(<<-?)\s+", r"\1", instruction.text).split()
    documents = {"".join(each.marker.split()): each for each in instruction.heredocs}
    if len(written) < 2 or written[-1] in documents:
        raise Malformed(f"{instruction.name} needs a source and a destination")
    sources = [documents.get(word) or words.expand(word) for word in written[:-1]]
    return sources, words.expand(written[-1])


def mount(text: str, words: Words) -> dict[str, str]:
    """The options of a --mount, with a "type", each under one name."""
    fields = (field.partition("=") for field in next(csv.reader([text])))
    options = {"type": "bind"} | {
        _SYNONYMS.get(name.lower(), name.lower()): words.expand(value) if equals else "true"
        for name, equals, value in fields
    }
    if (kind := options["type"]) not in _MOUNTS:
        raise Malformed(f"--mount=type={kind} is not supported")
    if unknown := options.keys() - {"type", "target", *_MOUNTS[kind]}:
        raise Malformed(f"a {kind} mount has no option {min(unknown)!r}")
    if not options.keys() & ({"id", "source", "target"} if kind == "secret" else {"target"}):
        raise Malformed(f"a {kind} mount needs a target")
    return options


def is_on(value: str) -> bool:
    """The meaning of a switch. Empty is off."""
    if value.lower() not in ("", "true", "false", "1", "0"):
        raise Malformed(f"{value!r} is neither true nor false")
    return value.lower() in ("true", "1")


def number(text: str, base: int = 10) -> int:
    try:
        if 0 <= (found := int(text, base)) < 2**32 - 1:
            return found
    except ValueError:
        pass
    raise Malformed(f"{text!r} is not a{'n octal' * (base == 8)} number")


def seconds(duration: str) -> float:
    """From text such as "1m30s"."""
    part = rf"(\d+\.?\d*|\.\d+)({'|'.join(_UNITS)})"
    if not re.fullmatch(f"0|(?:{part})+", duration):
        raise Malformed(f"{duration!r} is not a duration, such as 30s")
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(part, duration))


def _check_run(instruction: Instruction, words: Words) -> None:
    _ = instruction.array
    if instruction.flag("network", "default") not in ("default", "none", "host"):
        raise Malformed("--network is default, none or host")
    for text in instruction.every("mount"):
        mount(text, words)


def _stage(instruction: Instruction, earlier: list[Stage]) -> Stage:
    if not (match := re.fullmatch(r"(?i)\S+(?:\s+as\s+([a-z][\w.-]*))?", instruction.text)):
        raise Malformed("FROM takes an image, and then perhaps AS and a name")
    name = (match[1] or "").lower()
    if name and any(stage.name == name for stage in earlier):
        raise Malformed(f"there is a stage named {name} already")
    return Stage(instruction, name, [])

"""A stage so far, and the instructions that change only its settings."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from forkyard.docker import grammar
from forkyard.docker.syntax import Instruction
from forkyard.docker.words import Malformed, Words
from forkyard.store.environment import Environment, Health, Image

_SHELL = ("/bin/sh", "-c")
_PORT = re.compile(r"(?i)(?:.*:)?(\d{1,5})(?:-(\d{1,5}))?(?:/(tcp|udp|sctp))?")


@dataclass
class State:
    environment: Environment
    arguments: dict[str, str] = field(default_factory=dict)
    """The ARGs that have a value."""
    has_own_command: bool = False

    @property
    def image(self) -> Image:
        return self.environment.image or Image()

    @property
    def variables(self) -> dict[str, str]:
        """What instructions see. An ENV wins over an ARG."""
        return self.arguments | self.environment.variables

    @property
    def shell(self) -> tuple[str, ...]:
        return self.image.shell or _SHELL

    def words(self, instruction: Instruction) -> Words:
        return Words(self.variables, instruction.escape)

    def absolute(self, path: str) -> str:
        joined = posixpath.join(self.environment.directory, path)
        return "/" + posixpath.normpath(joined).lstrip("/")

    def change(self, **fields: Any) -> None:
        """Set fields of the image."""
        self.environment = replace(self.environment, image=replace(self.image, **fields))

    def declare(
        self, instruction: Instruction, given: Mapping[str, str], inherited: Mapping[str, str]
    ) -> None:
        """ARG. The user's value wins over the default, and that over one from before FROM."""
        for word in self.words(instruction).split(instruction.text):
            words, (name, has_default, default) = self.words(instruction), word.partition("=")
            if not (name := words.expand(name)):
                raise Malformed("ARG needs a name")
            value = words.expand(default) if has_default else inherited.get(name)
            if (value := given.get(name, value)) is not None:
                self.arguments[name] = value

    def configure(self, instruction: Instruction) -> None:
        """Any instruction that touches no file, other than ARG and FROM."""
        words, image = self.words(instruction), self.image
        match instruction.name:
            case "ENV":
                variables = self.environment.variables | dict(grammar.pairs(instruction, words))
                if any(not name or "=" in name for name in variables):
                    raise Malformed("a variable's name is empty, or holds =")
                self.environment = replace(self.environment, variables=variables)
            case "LABEL":
                self.change(labels=image.labels | dict(grammar.pairs(instruction, words)))
            case "CMD":
                self.has_own_command = True
                self.change(command=self._program(instruction))
            case "ENTRYPOINT":
                command = image.command if self.has_own_command else ()
                self.change(entrypoint=self._program(instruction), command=command)
            case "SHELL":
                self.change(shell=tuple(instruction.array or ()))
            case "USER":
                self.change(user=words.expand(instruction.text))
            case "STOPSIGNAL":
                self.change(stop_signal=words.expand(instruction.text))
            case "EXPOSE":
                ports = (*image.ports, *_ports(words.expand(instruction.text)))
                self.change(ports=tuple(dict.fromkeys(ports)))
            case "HEALTHCHECK":
                self.change(health=_health(instruction))
            case "ONBUILD":
                self.change(triggers=(*image.triggers, instruction.whole.split(maxsplit=1)[1]))

    def _program(self, instruction: Instruction) -> tuple[str, ...]:
        if (array := instruction.array) is not None:
            return tuple(array)
        return (*self.shell, instruction.text) if instruction.text else ()


def _ports(text: str) -> Iterator[str]:
    for word in text.split():
        if not (match := _PORT.fullmatch(word)) or int(match[2] or match[1]) > 65535:
            raise Malformed(f"{word!r} is not a port")
        numbers = range(int(match[1]), int(match[2] or match[1]) + 1)
        yield from (f"{number}/{(match[3] or 'tcp').lower()}" for number in numbers)


def _health(instruction: Instruction) -> Health:
    if instruction.text.upper() == "NONE":
        return Health(("NONE",))
    command = instruction.text.split(maxsplit=1)[1]
    array = Instruction("", 0, "CMD", (), command, command).array
    interval, timeout, start_period = (
        grammar.seconds(instruction.flag(name, "0"))
        for name in ("interval", "timeout", "start-period")
    )
    test = ("CMD-SHELL", command) if array is None else ("CMD", *array)
    retries = grammar.number(instruction.flag("retries", "0"))
    return Health(test, interval, timeout, start_period, retries)

"""Builds a Dockerfile: the stages that its target needs, an instruction at a time."""

import dataclasses
import difflib
import re
from typing import NamedTuple

from msgspec.structs import replace

from forkyard import progress
from forkyard.docker import grammar, origins, parcels, running
from forkyard.docker.copying import Copier
from forkyard.docker.grammar import Dockerfile, Stage
from forkyard.docker.mounts import Mounts
from forkyard.docker.parcels import Place
from forkyard.docker.request import Request, read
from forkyard.docker.state import State
from forkyard.docker.syntax import Instruction
from forkyard.docker.words import Malformed
from forkyard.errors import HostError, InputError
from forkyard.images.failure import StepFailed
from forkyard.oci import configs
from forkyard.oci.documents import Platform
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace


class Outcome(NamedTuple):
    """After a failure, `environment` is the stage as it was before the failed instruction."""

    environment: Environment
    failure: StepFailed | None = None


class _Stopped(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def build(workspace: Workspace, request: Request) -> Outcome:
    """Raises InputError, with the line, for a mistake in the file or a missing source."""
    text = read(request.path) if request.inline is None else request.inline
    dockerfile = grammar.parse(text, request.path.name)
    if not request.context.is_dir():
        raise InputError(f"There is no folder {request.context} to be the context.")
    for name in request.arguments:
        if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text):
            progress.warn(f"{request.path.name} has no ARG {name}.")
    try:
        return Outcome(configs.with_label_read(_Build(workspace, request, dockerfile).run()))
    except _Stopped as stopped:
        return stopped.outcome


class _Build:
    def __init__(self, workspace: Workspace, request: Request, dockerfile: Dockerfile) -> None:
        self._workspace, self._request = workspace, request
        self._stages = dockerfile.stages
        self._numbers = {stage.name: n for n, stage in enumerate(self._stages) if stage.name}
        self._states: dict[int, State | None] = {}
        """None while it is being built."""
        self._copier = Copier(workspace, request, self._find)
        self._global = State(Environment(()), _predefined())
        for instruction in dockerfile.arguments:
            with instruction.blamed():
                self._global.declare(instruction, request.arguments, self._global.arguments)

    def run(self) -> Environment:
        target = self._request.target.lower()
        if target and target not in self._numbers:
            raise InputError(
                f"{self._request.path.name} has no stage {target!r}.",
                f"Its named stages: {', '.join(self._numbers) or 'none'}.",
            )
        return self._built(self._numbers.get(target, len(self._stages) - 1)).environment

    def _find(self, name: str) -> Environment:
        """A stage, by name or number, or else an image."""
        number = int(name[:9]) if name.isdecimal() else self._numbers.get(name.lower())
        if number is None:
            try:
                return self._origin(name)
            except (Malformed, HostError):
                if near := difflib.get_close_matches(name.lower(), self._numbers, 1):
                    raise Malformed(f"{name} is no stage or image. Is it {near[0]}?") from None
                raise
        if number >= len(self._stages):
            raise Malformed(f"there is no stage {name}")
        return self._built(number).environment

    def _built(self, number: int) -> State:
        if number not in self._states:
            self._states[number], stage = None, self._stages[number]
            state, triggers = self._start(number, stage)
            for instruction in (*triggers, *stage.instructions):
                self._apply(state, instruction)
            self._states[number] = state
        if (built := self._states[number]) is None:
            raise Malformed("the stages depend on each other in a circle")
        return built

    def _start(self, number: int, stage: Stage) -> tuple[State, list[Instruction]]:
        start, words = stage.start, self._global.words(stage.start)
        with start.blamed():
            if not (name := words.expand(start.text.split()[0])):
                raise Malformed("the image's name is empty")
            platform = words.expand(start.flag("platform"))
            if platform and not Platform.parse(platform).suits(Platform.native()):
                raise Malformed(f"{platform} can't be built for on {Platform.native()}")
            if (parent := self._numbers.get(name.lower(), number)) < number:
                state = State(self._built(parent).environment, dict(self._built(parent).arguments))
            else:
                state = State(self._origin(name))
            triggers = [grammar.trigger(text, start.file) for text in state.image.triggers]
        state.change(triggers=(), history=(*state.image.history, f"FROM {name}"))
        return state, [dataclasses.replace(each, line=start.line) for each in triggers]

    def _origin(self, name: str) -> Environment:
        try:
            return origins.find(self._workspace, name, unless=self._request.own_name)
        except InputError as error:
            raise Malformed(f"{error.cause} {error.remedy}".strip(". ")) from error

    def _apply(self, state: State, instruction: Instruction) -> None:
        progress.detail(instruction.title)
        try:
            with instruction.blamed():
                self._execute(state, instruction)
        except StepFailed as error:
            cause = f"{instruction.file}, line {instruction.line}: {error.cause}"
            raise _Stopped(Outcome(state.environment, StepFailed(cause, error.log))) from error
        state.change(history=(*state.image.history, instruction.title))

    def _execute(self, state: State, instruction: Instruction) -> None:
        words = state.words(instruction)
        match instruction.name:
            case "ARG":
                state.declare(instruction, self._request.arguments, self._global.arguments)
            case "COPY" | "ADD":
                self._add(state, self._copier.layer(state, instruction))
            case "RUN":
                self._run(state, instruction)
            case "WORKDIR":
                directory = state.absolute(words.expand(instruction.text))
                self._make_folder(state, Place(directory, state.image.user), instruction)
                state.environment = replace(state.environment, directory=directory)
            case "VOLUME":
                paths = list(map(words.expand, instruction.array or instruction.text.split()))
                for path in paths:
                    self._make_folder(state, Place(state.absolute(path)), instruction)
                state.change(volumes=tuple(dict.fromkeys((*state.image.volumes, *paths))))
            case _:
                state.configure(instruction)

    def _run(self, state: State, instruction: Instruction) -> None:
        mounts = Mounts(self._workspace, self._request, self._copier)
        for text in instruction.every("mount"):
            mounts.add(state, grammar.mount(text, state.words(instruction)))
        try:
            self._add(state, running.layer(self._workspace, state, instruction, mounts))
        except InputError as error:
            raise Malformed(error.cause.rstrip(".")) from error

    def _make_folder(self, state: State, place: Place, instruction: Instruction) -> None:
        below = state.environment.layers
        self._add(state, parcels.deliver(self._workspace, below, [], place, instruction.title))

    def _add(self, state: State, layer: str) -> None:
        if any((self._workspace.store.layers / layer).iterdir()):
            layers = self._workspace.stack(state.environment.layers, layer)
            state.environment = replace(state.environment, layers=layers)


def _predefined() -> dict[str, str]:
    native = Platform.native()
    facts = {"PLATFORM": str(native), "OS": native.os, "ARCH": native.architecture, "VARIANT": ""}
    return {side + name: value for side in ("TARGET", "BUILD") for name, value in facts.items()}

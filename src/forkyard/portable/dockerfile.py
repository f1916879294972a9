"""An environment as a folder that any `docker build` takes, with no network and no registry."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from forkyard import progress
from forkyard.docker.words import literal
from forkyard.host.urls import without_web_login
from forkyard.images import base as bases
from forkyard.images.executor import updated
from forkyard.oci import configs, layers
from forkyard.portable import kits
from forkyard.portable.bundle import can_carry
from forkyard.portable.depot import Depot, put
from forkyard.portable.lock import Lock, Pins
from forkyard.recipes.recipe import (
    TESTBED,
    Apt,
    Checkout,
    Install,
    PythonPackages,
    Run,
    Serve,
    Step,
    Variables,
)
from forkyard.store.environment import Environment, Health, Image
from forkyard.store.workspace import Workspace

_KIT = "/tmp/packages"
_WIDTH = 100
_UNFINISHED = re.compile(r"<<|#|`|^\s*(--|\[\s*\")|([|&;({]|\b(do|then|else|in))\s*$|\([^)]*$")


def write(workspace: Workspace, environment: Environment, lock: Lock | None, folder: Path) -> None:
    """With a lock, its steps. Without one, the files as they are."""
    writer = _Writer(workspace, folder)
    if lock:
        with Depot(workspace, lock.archives, None) as depot:
            writer.replay(environment, lock, depot)
    else:
        writer.begin("Its files, as they were", workspace.flatten(environment.layers))
    writer.finish(configs.as_image(environment))


class _Writer:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace, self._folder = workspace, folder
        self._lines = ["# Written by `forkyard export`. All that it installs is in this folder."]
        self._archives: dict[str, str] = {}
        """Layers, by the name of their file."""
        self._variables: dict[str, str] = {}
        self._directory = "/"

    def begin(self, title: str, layer: str) -> None:
        self._lines += ["FROM scratch"]
        self._section(title)
        self._add("base", layer, [])

    def replay(self, environment: Environment, lock: Lock, depot: Depot) -> None:
        base, *products = environment.products
        self.begin("Minimal Debian 12", base.layer)
        self._set(configs.without_home(bases.base_of(base.layer, ())))
        self._lines.append('SHELL ["/bin/bash", "-ec"]')
        below = [base.layer]
        steps = zip(lock.recipe.steps, lock.steps, products, strict=True)
        for number, (step, pins, product) in enumerate(steps, 1):
            if not isinstance(step, Serve):
                self._section(_title(step))
                self._step(f"{number:02}", step, pins, product.layer, below, depot)
            if product.layer:
                below = [*(layer for layer in below if layer != product.layer), product.layer]

    def finish(self, exported: Environment) -> None:
        self._section("How it runs")
        self._set(exported.variables)
        self._enter(exported.directory)
        self._lines += _settings(exported.image or Image())
        put("\n".join([*self._lines, ""]).encode(), self._folder / "Dockerfile")
        progress.step(f"Packing {len(self._archives)} layers")
        packed = layers.pack_all(self._workspace, list(self._archives.values()), whiteouts=False)
        for name, layer in zip(self._archives, packed, strict=True):
            put(layer.path, self._folder / name)

    def _step(
        self, number: str, step: Step, pins: Pins, layer: str, below: list[str], depot: Depot
    ) -> None:
        match step:
            case Variables():
                self._set(updated(self._variables, step))
            case Run():
                script = f"cd {shlex.quote(step.directory)}\n" if step.directory else ""
                self._lines += [f"USER {literal(step.user)}"] if step.user else []
                self._lines += [_script(script + step.command), *["USER root"] * bool(step.user)]
            case Checkout():
                self._add("source", layer, [])
                self._enter(TESTBED)
            case Apt() | PythonPackages() if can_carry(depot, step, pins):
                self._install(f"packages/{number}", kits.kit(depot, step, pins.pinned))
            case _:
                if isinstance(step, Install):
                    self._comment(textwrap.indent(step.command, "  ").splitlines())
                versions = " ".join(f"{each.name}={each.version}" for each in pins.pinned)
                self._comment(textwrap.wrap(versions, _WIDTH - 2, break_on_hyphens=False))
                self._add(f"layers/{number}", layer, below)

    def _install(self, folder: str, kit: kits.Kit) -> None:
        for name, file in kit.files.items():
            put(file, self._folder / folder / name)
        if kit.commands:
            commands = [[f"cd {_KIT}"], *kit.commands, [f"rm -r {_KIT}"]]
            joined = "; \\\n    ".join(" \\\n        ".join(phrases) for phrases in commands)
            self._lines += [f"COPY {folder} {_KIT}", f"RUN {joined}"]

    def _add(self, name: str, layer: str, below: Sequence[str]) -> None:
        """ADD deletes nothing, so a command must."""
        store = self._workspace.store
        if below:
            stacks = [f"{store.layers}/{layer}"], [f"{store.layers}/{each}" for each in below]
            changes = store.launcher.as_owner("differences.between", *stacks)
            gone = {path for path, kind in changes if kind == "deleted"}
            if topmost := sorted(path for path in gone if path.rpartition("/")[0] not in gone):
                self._lines.append(f"RUN {json.dumps(['rm', '-rf', *topmost])}")
        self._archives[f"{name}.tar.gz"] = layer
        self._lines.append(f"ADD {name}.tar.gz /")

    def _set(self, variables: dict[str, str]) -> None:
        variables = {name: without_web_login(value) for name, value in variables.items()}
        for name, value in variables.items():
            if "\n" in value or "\r" in value:
                progress.warn(f"{name} is left out: a Dockerfile's variable can't have two lines.")
            elif self._variables.get(name) != value:
                self._lines.append(f"ENV {literal(name)}={literal(value)}")
        self._variables = variables

    def _enter(self, directory: str) -> None:
        if directory != self._directory:
            self._directory = directory
            self._lines.append(f"WORKDIR {literal(directory)}")

    def _section(self, title: str) -> None:
        self._lines.append("")
        self._comment(textwrap.wrap(title, _WIDTH - 2))

    def _comment(self, lines: list[str]) -> None:
        self._lines += (f"# {line}".rstrip() for line in lines)


def _title(step: Step) -> str:
    if isinstance(step, Checkout):  # A path on this machine is nobody's business.
        name = Path(step.reference).name if step.reference.startswith("/") else step.reference
        return f"The source: {name}, {step.revision or 'unversioned'}, {step.digest}"
    return step.title


def _script(text: str) -> str:
    """Before BuildKit there were no here-documents, so lines are joined or else printed."""
    lines = text.replace("\\\n", "").strip().split("\n")
    if all(map(_is_whole_command, lines)):
        return "RUN " + "; \\\n    ".join(lines)
    escaped = (line.replace("\\", "\\\\").replace("'", "\\'") for line in text.split("\n"))
    quoted = "".join(f" \\\n    $'{line}'" for line in escaped).replace("<<", "<\\x3c")
    return f"RUN printf -v script '%s\\n'{quoted}; \\\n    eval \"$script\""


def _is_whole_command(line: str) -> bool:
    try:
        return bool(shlex.split(line)) and not _UNFINISHED.search(line)
    except ValueError:
        return False


def _settings(image: Image) -> Iterator[str]:
    for name, value in image.labels.items():
        yield f"LABEL {literal(name)}={literal(' '.join(value.splitlines()))}"
    yield from (f"EXPOSE {port}" for port in image.ports)
    lists = {"VOLUME": image.volumes, "SHELL": image.shell}
    lists |= {"ENTRYPOINT": image.entrypoint, "CMD": image.command}
    yield from (f"{name} {json.dumps(words)}" for name, words in lists.items() if words)
    words = {"STOPSIGNAL": image.stop_signal, "USER": image.user}
    yield from (f"{name} {literal(word)}" for name, word in words.items() if word)
    if image.health and image.health.test:
        yield _health(image.health)
    yield from (f"ONBUILD {trigger}" for trigger in image.triggers)


def _health(health: Health) -> str:
    kind, *words = health.test
    if kind == "NONE":
        return "HEALTHCHECK NONE"
    times = {"interval": health.interval, "timeout": health.timeout}
    times["start-period"] = health.start_period
    flags = [f"--{name}={seconds:.3f}s" for name, seconds in times.items() if seconds]
    flags += [f"--retries={health.retries}"] * bool(health.retries)
    program = words if kind == "CMD" else ["/bin/sh", "-c", *words]
    return " ".join(["HEALTHCHECK", *flags, "CMD", json.dumps(program)])

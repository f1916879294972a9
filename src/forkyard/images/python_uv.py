"""A sandbox that has uv, a download cache and the user's indexes."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from uv import find_uv_bin

from forkyard.images.access import Access
from forkyard.images.python_indexes import uv_config
from forkyard.images.python_plan import LOGGING, Plan, without_plan
from forkyard.linux import SCRATCH
from forkyard.recipes.recipe import PYTHON_PREFIX, PythonPackages
from forkyard.sandbox.connection import Command
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.process import Execution, Listener
from forkyard.sandbox.runner import Argv
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store

PYTHON = f"{PYTHON_PREFIX}/bin/python"
CACHE = f"{SCRATCH}/uv-cache"
UNPACKED = "archive-v0"
"""The cache's folder of unpacked wheels, whose files uv never writes to again."""

_UV = f"{SCRATCH}/uv"
_CONFIG = f"{SCRATCH}/uv.toml"
_VARIABLES = LOGGING | {
    "UV_PYTHON": PYTHON,
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_CACHE_DIR": CACHE,
    "UV_LINK_MODE": "symlink",  # See `Sandbox.borrow`.
    "UV_CONFIG_FILE": _CONFIG,
    "UV_NO_PROGRESS": "1",
    # Bytecode records its source's time, which sealing changes.
    "PYTHONDONTWRITEBYTECODE": "1",
}
_LONGEST_LINE = 2**16


class Route(NamedTuple):
    """How an installer gets to packages. The default index is the first."""

    network: Access
    indexes: list[str]


class UvSandbox(Sandbox):
    """`review` is shown each command's plan as that grows, and stops the command by raising."""

    def __init__(
        self,
        store: Store,
        environment: Environment,
        route: Route,
        cache: Mount,
        review: Callable[[Plan], None],
    ) -> None:
        self._review = review
        lent = Options(
            route.network,
            variables=_VARIABLES,
            mounts=[Mount(find_uv_bin(), _UV, read_only=True), cache],
            files={_CONFIG: uv_config(route.indexes).encode()},
        )
        super().__init__(store, environment, lent)

    def start(
        self,
        command: Argv | Command,
        *,
        stdin: bytes | int = b"",
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
    ) -> Execution:
        plan, rest = Plan(), b""

        def hear(data: bytes) -> None:
            nonlocal rest
            whole, newline, rest = (rest[-_LONGEST_LINE:] + data).rpartition(b"\n")
            plan.read(lines := (whole + newline).decode(errors="replace"))
            self._review(plan)
            if on_stderr:
                on_stderr(without_plan(lines).encode())

        return super().start(command, stdin=stdin, on_stdout=on_stdout, on_stderr=hear)

    def listing(self, name: str, flag: str, lines: Sequence[str]) -> list[str]:
        """The option that gives these lines as a file. Nothing, if there are none."""
        if not lines:
            return []
        path = f"{SCRATCH}/{name}{flag}.txt"
        self.write(path, "\n".join(lines).encode())
        return [flag, path]

    def building_with(self, extra: Mapping[str, Sequence[str]]) -> list[str]:
        """The option that adds requirements to the builds of packages, given by name."""
        if not extra:
            return []
        path = f"{SCRATCH}/uv-builds.toml"
        self.write(path, self.read(_CONFIG) + build_table(extra))
        return ["--config-file", path]


def build_table(extra: Mapping[str, Sequence[str]]) -> bytes:
    """The part of a uv.toml that adds requirements to the builds of packages."""
    table = "".join(f"{json.dumps(name)} = {json.dumps(extra[name])}\n" for name in extra)
    return f"[extra-build-dependencies]\n{table}".encode()


def uv_pip(verb: str, step: PythonPackages) -> list[str]:
    """The start of a command that sees the indexes as they stood at the step's dates."""
    later = [f"--exclude-newer-package={name}={at.isoformat()}" for name, at in step.later.items()]
    return [_UV, "pip", verb, f"--exclude-newer={step.as_of.isoformat()}", *later]

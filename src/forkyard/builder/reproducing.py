"""Runs a recipe's declared commands, and compares the files that they make with its hashes."""

import glob
import hashlib
import os
from typing import Literal

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.images import commands, serving
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Reproduction
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store

# Unquoted, each argument is a pattern. With no IFS, its blanks don't split it.
_MATCHING = """\
IFS=; shopt -s globstar nullglob dotglob
for path in $@; do if [ -e "$path" ]; then find -L "$(realpath -s --relative-base=. -- "$path")" \
-type f -print0; fi; done"""


class Output(msgspec.Struct, frozen=True):
    path: str
    status: Literal["same", "different", "missing", "unrecorded"]
    recorded: str | None
    found: str | None


class Checked(msgspec.Struct, frozen=True):
    ok: bool
    outputs: tuple[Output, ...]
    cause: str | None = None
    """Why a command failed, if one did."""


def check(store: Store, environment: Environment, declared: Reproduction) -> Checked:
    """In a fresh sandbox without network, from which the outputs are first removed."""
    patterns = [glob.escape(path) if digest else path for path, digest in declared.outputs.items()]
    with serving.start(store, environment) as box:
        box.run(["rm", "-f", "--", *_matching(box, patterns)])
        try:
            for command in declared.commands:
                progress.step(f"Reproducing: {command}")
                commands.script(box, f"`{command}`", command, None)
        except StepFailed as failure:
            return Checked(False, (), failure.cause)
        outputs = [
            _compared(box, path, digest if path == os.path.normpath(written) else "")
            for pattern, (written, digest) in zip(patterns, declared.outputs.items(), strict=True)
            for path in _matching(box, [pattern]) or [os.path.normpath(written)]
        ]
    return Checked(all(each.status == "same" for each in outputs), tuple(outputs))


def recorded(store: Store, environment: Environment, declared: Reproduction) -> Reproduction:
    """With the hashes that it lacks. Those that it has stand, whatever comes out now."""
    checked = check(store, environment, declared)
    for each in checked.outputs:
        if each.status == "different":
            progress.warn(f"The output {each.path} does not have its recorded hash.")
    missing = [each.path for each in checked.outputs if not each.found]
    if problem := checked.cause or (missing and f"The commands did not make {missing[0]}"):
        progress.warn(f"{problem.rstrip('.')}. No new hashes of outputs are recorded.")
        return declared
    hashes = {each.path: each.recorded or each.found or "" for each in checked.outputs}
    return replace(declared, outputs=hashes)


def _matching(box: Sandbox, patterns: list[str]) -> list[str]:
    found = box.run(["bash", "-c", _MATCHING, "bash", *patterns]).stdout
    return sorted({os.path.normpath(path) for path in found.split("\0") if path})


def _compared(box: Sandbox, path: str, digest: str) -> Output:
    expected = f"sha256:{digest.removeprefix('sha256:').lower()}" if digest else None
    try:
        with open(box.connection.open(box.resolve(path), os.O_RDONLY), "rb") as file:
            found = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError:
        return Output(path, "missing", expected, None)
    if expected is None:
        return Output(path, "unrecorded", None, found)
    return Output(path, "same" if found == expected else "different", expected, found)

"""Runs a build step's commands, and tells the project's failures from the host's."""

import errno
import os
import re
from collections.abc import Callable, Mapping, Sequence

from forkyard import progress
from forkyard.images.failure import StepFailed
from forkyard.results.console import first_error, plain
from forkyard.sandbox.connection import Command
from forkyard.sandbox.sandbox import Sandbox

_NO_SPACE = os.strerror(errno.ENOSPC)


def check(
    box: Sandbox,
    title: str,
    argv: Sequence[str],
    variables: Mapping[str, str] | None = None,
    gist: Callable[[str], str] | None = None,
) -> str:
    """Run a command with progress shown, and return its stdout. Raises StepFailed if it fails."""
    return _check(box, title, box.command(argv, variables=variables), gist or _last_error)


def script(box: Sandbox, title: str, text: str, directory: str | None) -> str:
    """The same for bash, which stops at the first command that fails."""
    return _check(box, title, box.command(["bash", "-ec", text], directory=directory), first_error)


def _check(box: Sandbox, title: str, command: Command, gist: Callable[[str], str]) -> str:
    timeout = box.store.settings.step_timeout
    with progress.output() as hear:
        result = box.run(command, timeout=timeout, on_stdout=hear, on_stderr=hear)
    if result.exit_code == 0:
        return result.stdout
    log = plain(result.stdout + result.stderr)
    if _NO_SPACE in log:
        raise OSError(errno.ENOSPC, _NO_SPACE)
    reason = f"it took over {timeout} s" if result.timed_out else gist(log)
    raise StepFailed(f"{title} failed: {reason or f'status {result.exit_code}'}", log)


def _last_error(log: str) -> str:
    """The last line that names an error, else the last line."""
    # uv wraps a long cause, and indents the rest of it to where the text began.
    log = re.sub(r"(?m)^  cause: .*(?:\n {9,}\S.*)*", lambda m: " ".join(m[0].split()), log)
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if "error:" in line.lower() or line.startswith("cause:")]
    return (errors or lines or [""])[-1].removeprefix("cause: ")[:300]

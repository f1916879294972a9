"""Runs a build step's commands, and tells the project's failures from the host's."""

import errno
import os
import re
from collections.abc import Mapping, Sequence

from forkyard import progress
from forkyard.images.failure import StepFailed
from forkyard.sandbox.sandbox import Sandbox

_NO_SPACE = os.strerror(errno.ENOSPC)


def check(
    box: Sandbox, title: str, argv: Sequence[str], variables: Mapping[str, str] | None = None
) -> str:
    """Run a command with progress shown, and return its stdout. Raises StepFailed if it fails."""
    timeout = box.store.settings.step_timeout
    command = box.command(argv, variables=variables)
    with progress.output() as hear:
        result = box.run(command, timeout=timeout, on_stdout=hear, on_stderr=hear)
    if result.exit_code == 0:
        return result.stdout
    log = result.stdout + result.stderr
    if _NO_SPACE in log:
        raise OSError(errno.ENOSPC, _NO_SPACE)
    reason = f"it took over {timeout} s" if result.timed_out else _gist(log)
    raise StepFailed(f"{title} failed: {reason or f'status {result.exit_code}'}", log)


def _gist(log: str) -> str:
    """The last line that names an error, else the last line."""
    # uv wraps a long cause, and indents the rest of it to where the text began.
    log = re.sub(r"(?m)^  cause: .*(?:\n {9,}\S.*)*", lambda m: " ".join(m[0].split()), log)
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if "error:" in line.lower() or line.startswith("cause:")]
    return (errors or lines or [""])[-1].removeprefix("cause: ")[:300]

"""Waits for a service to be healthy, or to end well."""

import time
from collections.abc import Sequence

from forkyard.compose.model import Check
from forkyard.docker import grammar
from forkyard.docker.words import Malformed
from forkyard.sandbox import waiting
from forkyard.sandbox.background import Process
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Health

_INTERVAL = _TIMEOUT = 30.0
_RETRIES = 3
_LONGEST_PAUSE = 1.0


def declared(check: Check, image: Health | None) -> Health | None:
    """The file's values over the image's, over Docker's defaults. Raises Malformed."""
    image = image or Health()
    test = (
        ("CMD-SHELL", check.test)
        if isinstance(check.test, str)
        else tuple(check.test or image.test)
    )
    if check.disable or test[:1] in ((), ("NONE",)):
        return None
    if test[0] not in ("CMD", "CMD-SHELL") or len(test) == 1:
        raise Malformed("a health check's list is CMD or CMD-SHELL and a command, or NONE")
    return Health(
        test,
        grammar.seconds(check.interval) or image.interval or _INTERVAL,
        grammar.seconds(check.timeout) or image.timeout or _TIMEOUT,
        grammar.seconds(check.start_period) or image.start_period,
        check.retries or image.retries or _RETRIES,
    )


def trouble(box: Sandbox, process: Process | None, health: Health, shell: Sequence[str]) -> str:
    """Nothing once the check passes. It is tried often, for as long as Docker would have tried."""
    kind, *words = health.test
    argv = words if kind == "CMD" else [*shell, " ".join(words)]
    patience = health.start_period + health.retries * health.interval
    deadline, pause = time.monotonic() + patience, 0.01
    while (result := box.run(argv, timeout=health.timeout)).exit_code:
        if process and (ended := process.wait(0)):
            return f"ended with status {ended.exit_code} before it was healthy"
        if time.monotonic() > deadline:
            said = (result.stdout + result.stderr).strip().rpartition("\n")[2][:200]
            return f"was not healthy after {patience:g} s ({said or f'status {result.exit_code}'})"
        waiting.sleep(pause := min(pause * 1.5, health.interval, _LONGEST_PAUSE))
    return ""

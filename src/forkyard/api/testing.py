"""`forkyard.run_tests`."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from forkyard.api.failures import explained
from forkyard.api.sandbox import Sandbox
from forkyard.builder.verify import UnknownTest, run_suite
from forkyard.errors import InputError
from forkyard.results.report import Report
from forkyard.sandbox.inputs import check_timeout
from forkyard.store.environment import Environment
from forkyard.store.store import Store


def run_tests(
    box: Sandbox,
    ids: Sequence[str] = (),
    *,
    timeout: float | None = None,
    on_output: Callable[[bytes], None] | None = None,
) -> Report:
    """Run the environment's tests, or those with these ids, on the sandbox's present files.

    They get the shell's exported variables. `timeout` stands in for the setting `suite_timeout`.
    `on_output` hears the runner's console. Raises InputError if the environment has no tests or an
    id is unknown.
    """
    if not isinstance(box, Sandbox):
        raise InputError(f"{box!r} is not a Sandbox.", "An AsyncSandbox has run_tests as a method.")
    check_timeout(timeout)
    inner = box._box
    suite = inner.environment.suite
    if suite is None:
        raise InputError(
            "This environment has no tests.",
            "Give --test-command, or build its git repository if a release left them out.",
        )
    ids = [ids] if isinstance(ids, str) else list(map(str, ids))
    settings = inner.store.settings
    if timeout is not None:
        settings = replace(settings, suite_timeout=timeout)
    with explained():
        try:
            return run_suite(inner, suite, ids, settings=settings, on_output=on_output)
        except UnknownTest as error:
            remedy = _suggestion(inner.store, inner.environment, error.name) or error.remedy
            raise InputError(error.cause, remedy) from None


def _suggestion(store: Store, environment: Environment, name: str) -> str:
    """A runner's own short name is usually the end of an id."""
    entry = store.index.find(environment.digest)
    known = (result.id for result in store.index.evidence(entry.name)[1]) if entry else ()
    whole = min((each for each in known if each.endswith(name)), key=len, default=name)
    return "" if whole == name else f"Did you mean {whole!r}?"

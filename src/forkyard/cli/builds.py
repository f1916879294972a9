"""`build` and `test`."""

import sys
from argparse import Namespace

import forkyard
from forkyard.api import environments
from forkyard.cli.description import findings
from forkyard.cli.display import say, say_json, say_table, spinner
from forkyard.errors import InputError
from forkyard.store.store import Store


def build(arguments: Namespace) -> int:
    """Build and verify. The status is 0 for `verified` and `built`."""
    built = forkyard.build(
        arguments.source,
        name=arguments.name,
        rev=arguments.rev,
        as_of=arguments.as_of,
        python=arguments.python,
        apt=arguments.apt,
        test_command=arguments.test_command,
        languages=arguments.language,
    )
    if arguments.json:
        say_json(built)
    else:
        none = "the source has no tests" if built.verdict == "built" else "no tests ran"
        summary = str(built.tests) if built.collected or built.tests.errors else none
        say(f"{built.name}: {built.verdict} in {built.seconds:.1f} s ({summary})")
        if built.cause:
            say(built.cause)
        repairs = [("Repaired", f"{each.rule}, for: {each.evidence}") for each in built.repairs]
        say_table([*repairs, *findings(built.diagnosis, built.left_out)], indent="  ")
        if built.cause:
            say(f"See `forkyard show {built.name} --log`.")
    return 0 if built.verdict in ("verified", "built") else 1


def test(arguments: Namespace) -> int:
    """Run the tests. The status is 0 if none failed."""
    _require_installed(arguments.environment)
    with forkyard.Sandbox(arguments.environment) as box:
        spinner.stop()
        listener = None if arguments.json else _echo
        report = forkyard.run_tests(box, arguments.rest, on_output=listener)
    if arguments.json:
        results = [{"id": result.id, "outcome": result.outcome} for result in report.results]
        say_json({"tests": report.tests, "results": results})
    else:
        for result in report.results:
            if result.outcome in ("failed", "error"):
                say(f"{result.outcome} {result.id}: {result.message}".removesuffix(": "))
        say("\n".join([*report.interruptions, str(report.tests)]))
    return 0 if report.ok else 1


def _require_installed(reference: str) -> None:
    entry = environments.resolve(Store.open(), reference)
    if (found := entry.environment.verification) and not found.installed:
        raise InputError(
            f"{entry.name} did not install, so its tests can't run.",
            f"See `forkyard show {entry.name} --log`.",
        )


def _echo(output: bytes) -> None:
    sys.stderr.buffer.write(output)
    sys.stderr.buffer.flush()

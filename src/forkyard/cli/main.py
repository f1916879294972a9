"""The entry point: runs one command, and turns its errors into a message and an exit status."""

import gc
import os
import signal
import sys
from functools import partial
from importlib import import_module

from forkyard import progress
from forkyard.errors import ForkyardError, InputError
from forkyard.linux import client

_BAD_INPUT = 2
_BROKEN = 125
_WITH_SANDBOXES = ("build", "test", "run", "shell")


def main() -> int:
    """Run the command line, and return its exit status."""
    argv = sys.argv[1:]
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        return _dispatch(argv)
    except KeyboardInterrupt:
        print("forkyard: Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    except Exception as error:  # noqa: BLE001 (no traceback without --debug)
        return _report(error, debug="--debug" in argv)
    finally:
        gc.freeze()  # Spares the collections that Python makes on its way out.


def _dispatch(argv: list[str]) -> int:
    # Imports are most of a short run. The launcher boots meanwhile, and the collector rests.
    if argv and argv[0] in _WITH_SANDBOXES:
        client.prestart()
    gc.disable()
    _import_msgspec_lightly()
    from forkyard.api.failures import explained
    from forkyard.cli.arguments import parse
    from forkyard.cli.display import show_progress, spinner

    arguments = parse(argv)
    module, _, function = arguments.handler.partition(".")
    handler = getattr(import_module(f"forkyard.cli.{module}"), function)
    gc.freeze()
    gc.enable()
    with explained(), progress.listening(partial(show_progress, verbose=arguments.debug)):
        try:
            status: int = handler(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            # Whoever read our output has left. The flush at exit must not complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        finally:
            spinner.stop()
    return status


def _import_msgspec_lightly() -> None:
    """msgspec loads typing_extensions if it can, a tenth of a short run that it can do without."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import_module("msgspec")
        finally:
            del sys.modules["typing_extensions"]


def _report(error: Exception, *, debug: bool) -> int:
    from forkyard.cli.display import printable

    if debug:
        sys.excepthook(type(error), error, error.__traceback__)
    if not isinstance(error, ForkyardError):
        error = ForkyardError(
            f"Internal error: {error!r}", "Run again with --debug, and report it."
        )
    print(printable(f"forkyard: {error}"), file=sys.stderr)
    return _BAD_INPUT if isinstance(error, InputError) else _BROKEN

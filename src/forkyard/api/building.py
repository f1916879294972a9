"""`forkyard.build`."""

import os
import time
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import partial

from msgspec.structs import replace

from forkyard.api import environments
from forkyard.api.failures import explained
from forkyard.builder import build as builder
from forkyard.builder.build import Built
from forkyard.builder.planning import propose
from forkyard.ecosystems import known
from forkyard.ecosystems.protocol import Request
from forkyard.errors import InputError
from forkyard.images.executor import stage
from forkyard.recipes.recipe import Checkout, Suite
from forkyard.sources.history import last_change
from forkyard.sources.locate import locate
from forkyard.sources.source import safe_name
from forkyard.store.store import Store


def build(
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    rev: str | None = None,
    as_of: str | date | None = None,
    python: str | None = None,
    apt: Sequence[str] = (),
    test_command: str | None = None,
    languages: Sequence[str] = (),
) -> Built:
    """Build an environment from a folder, git URL, archive or `pypi:NAME[==VERSION]`, and test it.

    `name` defaults to the project's. Dependencies resolve as of the source's date unless `as_of`
    gives another, or "today". `python`, `apt`, `test_command` and `languages` override what the
    builder would choose. A project that fails to install or to pass is a verdict; bad input raises
    InputError, and a failure of the host HostError.
    """
    started = time.monotonic()
    if name is not None:
        environments.check_new_name(name)
    if not isinstance(python, str | None):
        raise InputError(f"python={python!r} is not text.", 'Quote it, as in python="3.10".')
    moment = None if as_of is None else _moment(as_of)
    suite = None if test_command is None else _suite(test_command)
    packages = (apt,) if isinstance(apt, str) else tuple(apt)
    chosen = known.canonical((languages,) if isinstance(languages, str) else languages)
    with explained():
        store = Store.open()
        with store.workspace() as workspace:
            cache = store.cache("sources")
            found = locate(os.fspath(source), rev=rev, cache=cache, settings=store.settings)
            checkout = Checkout(found.reference, found.digest, found.revision)
            tree = stage(workspace, found)
            changes = partial(last_change, tree)
            request = Request(
                tree, checkout, found.date, moment, python, packages, suite, changes, chosen
            )
            # Planning comes first, so that a bad manifest is refused before the base is made.
            proposals = propose(found, request)
            name = name or safe_name(proposals.recipes[0].project or found.name)
            environments.check_new_name(name)
            base = environments.resolve(store, environments.BASE).environment
            workspace.pin(base.layers)
            built = builder.build(workspace, base, proposals, name)
    return replace(built, seconds=round(time.monotonic() - started, 2))


def _moment(as_of: str | date) -> datetime:
    """A day stands for its end, in UTC, or for now if it has not ended."""
    text, now = str(as_of).strip(), datetime.now(UTC).replace(microsecond=0)
    if text.lower() in ("today", "now"):
        return now
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a date.", "Give YYYY-MM-DD, or today.") from None
    if ":" not in text:
        moment = moment.replace(hour=23, minute=59, second=59)
    return min(now, moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)


def _suite(command: str) -> Suite:
    if not command.strip():
        raise InputError("The test command is empty.", "Give one, such as 'pytest tests'.")
    return Suite("command", command)

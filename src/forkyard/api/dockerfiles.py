"""Builds a Dockerfile, and runs the tests that it inherits or that the caller names."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from forkyard.builder import build as builder
from forkyard.builder import findings
from forkyard.builder.attempts import Attempt, Plan, Trials
from forkyard.builder.build import Built
from forkyard.docker import building
from forkyard.docker.request import Request
from forkyard.images import environments
from forkyard.recipes.recipe import Recipe, Suite
from forkyard.results.outcomes import Counts
from forkyard.results.report import Report
from forkyard.sandbox.inputs import as_bytes, checked_variables
from forkyard.sources.source import nothing, safe_name
from forkyard.store.environment import Verification
from forkyard.store.workspace import Workspace


def build(
    workspace: Workspace,
    path: Path,
    name: str | None,
    *,
    test_command: str = "",
    build_args: Mapping[str, str] | None = None,
    secrets: Mapping[str, bytes | str] | None = None,
    target: str = "",
    context: str | os.PathLike[str] | None = None,
) -> Built:
    """The context is by default the Dockerfile's folder."""
    folder = Path(context).expanduser().absolute() if context else path.parent
    hidden = {key: as_bytes(value) for key, value in (secrets or {}).items()}
    own = "" if name else _name(path)
    request = Request(path, folder, checked_variables(build_args), hidden, target, own_name=own)
    environments.check_new_name(name := name or own)
    environment, failure = building.build(workspace, request)
    recipe = replace(environment.recipe or Recipe(()), steps=(), reasons=())
    if test_command:
        recipe = replace(recipe, suite=Suite("command", test_command, environment.directory))
    if failure:
        found = Verification("failed", failure.cause, Counts(), installed=False)
        attempt = Attempt(Plan(recipe), environment, found, Report(log=failure.log))
        return builder.keep(workspace, attempt, name, None, ())
    trials = Trials(workspace, environment, nothing(name, datetime.now(UTC), "today"))
    attempt = trials.attempt(Plan(recipe))
    return builder.keep(
        workspace, attempt, name, None, findings.diagnosis(workspace.store, attempt)
    )


def _name(path: Path) -> str:
    """The folder's, and what the file has beside "Dockerfile"."""
    own = re.sub(r"(?i)(docker|container)file", "", path.name).strip("._-")
    name = safe_name("-".join(filter(None, (path.parent.resolve().name, own))))
    return f"{name}-image" if name == environments.BASE else name

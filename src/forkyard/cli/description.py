"""`show`."""

import shlex
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from forkyard.cli.display import say, say_json, say_table, size
from forkyard.cli.inventory import summary
from forkyard.images import environments
from forkyard.recipes.recipe import (
    Install,
    Package,
    PythonPackages,
    Recipe,
    Run,
    Serve,
    Step,
    Variables,
)
from forkyard.results.diagnosis import describe
from forkyard.results.outcomes import Diagnosis
from forkyard.store.environment import Environment, Image
from forkyard.store.store import Store

_MOST_LEFT_OUT = 5


def show(arguments: Namespace) -> int:
    """Describe an environment: its recipe, its versions, and the evidence for each choice."""
    store = Store.open()
    entry = environments.resolve(store, arguments.environment)
    environment, facts = entry.environment, summary(entry, store.index.layer_sizes())
    if arguments.log:
        log = store.index.evidence(entry.name)[0]
        say_json({"log": log}) if arguments.json else say(log.rstrip())
    elif arguments.json:
        say_json(facts | _details(environment) | {"packages": _packages(store, environment)})
    else:
        heading = [("Name", entry.name), ("Digest", facts["digest"]), ("Size", size(facts["size"]))]
        say_table([*heading, *_standing(environment)])
        # What most readers want comes last, where a terminal leaves it in view.
        _say_packages(_packages(store, environment))
        if environment.image:
            _say_image(environment.image)
        elif environment.recipe:
            _say_recipe(environment.recipe)
    return 0


def findings(diagnosis: Sequence[Diagnosis], left_out: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Rows on what still fails, and on what the suite doesn't run."""
    yield from (("Still fails", describe(group)) for group in diagnosis)
    if left_out:
        more = len(left_out) - _MOST_LEFT_OUT
        yield "Left out", ", ".join(left_out[:_MOST_LEFT_OUT]) + f" and {more} more" * (more > 0)


def _details(environment: Environment) -> dict[str, object]:
    found, recipe = environment.verification, environment.recipe or Recipe(())
    return {
        "cause": (found and found.cause) or None,
        "tests": found and found.tests,
        "diagnosis": found.diagnosis if found else (),
        "left_out": found.left_out if found else (),
        "base": environment.base,
        "snapshot_of": environment.snapshot_of,
        "directory": environment.directory,
        "variables": environment.variables,
        "services": environment.services,
        "recipe": {"steps": recipe.steps, "suite": recipe.suite},
        "reasons": recipe.reasons,
        "reproduce": recipe.reproduction,
        "image": environment.image,
    }


def _standing(environment: Environment) -> Iterator[tuple[str, str]]:
    if found := environment.verification:
        yield "Verdict", f"{found.verdict} ({found.tests})"
        if found.cause:
            yield "Cause", found.cause
        yield from findings(found.diagnosis, found.left_out)
    for service in environment.services:
        yield "Service", f"{service.name}: {service.command}"
    if environment.snapshot_of:
        yield (
            "Snapshot of",
            f"{environment.snapshot_of[:12]}; the rest describes the original build",
        )


def _say_recipe(recipe: Recipe) -> None:
    say("\nRecipe, on the base")
    for number, step in enumerate(recipe.steps, 1):
        say(f"  {number}. {step.title}")
        for line in _particulars(step):
            say(f"       {line}")
    say(f"  Tests: {recipe.suite.title if recipe.suite else 'none'}")
    for path, digest in recipe.reproduction.outputs.items() if recipe.reproduction else ():
        say(f"  Output: {path} {digest or '(no hash is recorded)'}")
    say("\nChoices")
    rows = [(reason.subject, reason.choice, reason.source) for reason in recipe.reasons]
    say_table([("WHAT", "CHOICE", "BECAUSE OF"), *rows], indent="  ")


def _particulars(step: Step) -> Iterator[str]:
    match step:
        case Install() | Run() | Serve():
            yield from step.command.splitlines()
        case Variables():
            yield from (f"{name}={value}" for name, value in step.values.items())
            yield from (f"PATH={folder}:$PATH" for folder in step.path)
        case PythonPackages():
            for project in step.projects:
                extras = f"[{','.join(project.extras)}]" if project.extras else ""
                yield f"{project.path}{extras} (editable)"
            yield from step.requirements
            yield from (f"{line} (overrides other requirements)" for line in step.overrides)
            if step.constraints:
                yield f"under {len(step.constraints)} constraints"
            yield from (f"{name} {_as_of(at)}" for name, at in step.later.items())


def _as_of(moment: datetime) -> str:
    return f"as of {moment:%Y-%m-%d}" if moment <= datetime.now(UTC) else "of any date"


def _say_image(image: Image) -> None:
    say("\nMade by")
    for line in image.history:
        say(f"  {' '.join(line.split())[:200]}")
    facts = {"User": image.user, "Platform": image.platform, "Ports": " ".join(image.ports)}
    facts |= {"Entrypoint": shlex.join(image.entrypoint), "Command": shlex.join(image.command)}
    say()
    say_table([(name, value) for name, value in facts.items() if value])


def _packages(store: Store, environment: Environment) -> Sequence[Package]:
    """An image comes with no record of them."""
    if not environment.image:
        return environment.packages
    from forkyard.images import inventory

    with store.workspace() as workspace:
        return inventory.packages(workspace, environment)


def _say_packages(packages: Sequence[Package]) -> None:
    for kind in sorted({package.kind for package in packages}):
        versions = dict.fromkeys(f"{p.name}=={p.version}" for p in packages if p.kind == kind)
        say(f"\n{kind.capitalize()} packages")
        lines = textwrap.wrap("  ".join(versions), 98, break_on_hyphens=False)
        say("\n".join(f"  {line}" for line in lines))

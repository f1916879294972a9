"""The lock of an environment."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.errors import InputError
from forkyard.host import debian, urls
from forkyard.host.simple import hashes
from forkyard.images import lock_files, python_packages
from forkyard.images.stand_ins import content_of
from forkyard.oci.documents import Platform
from forkyard.portable import trees, wheels
from forkyard.portable.depot import Depot, Unavailable
from forkyard.portable.lock import Lock, Pins
from forkyard.recipes.recipe import INDEX, Checkout, Install, Package, PythonPackages, Recipe, Step
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment, Product
from forkyard.store.index import Entry
from forkyard.store.workspace import Workspace


def obstacle(environment: Environment) -> str:
    """Why its recipe would not make it again, if so."""
    if environment.snapshot_of:
        return "it is a snapshot"
    if environment.image:
        return "it comes from an image or a Dockerfile"
    if not (environment.recipe and environment.verification):
        return "it was not built from a source"
    return "" if environment.verification.installed else "it did not install"


def lock_of(workspace: Workspace, entry: Entry) -> Lock:
    """The Python indexes are asked for the names and hashes of their files. Raises InputError."""
    environment, store = entry.environment, workspace.store
    if reason := obstacle(environment):
        raise InputError(
            f"{entry.name} has no recipe to follow: {reason}.",
            "`export --format oci` keeps any environment. To rebase an image, build it again.",
        )
    assert environment.recipe
    base, *products = environment.products
    if not workspace.pin([each.layer for each in environment.products if each.layer]):
        raise InputError(f"The layers of {entry.name}'s steps are gone.", "Build it again.")
    with Sandbox(store, environment, Options(services=False)) as box:
        made = list(zip(environment.recipe.steps, products, strict=True))
        steps = tuple(_portable(box, workspace, step, product) for step, product in made)
        sources = (content_of(box, debian.SOURCES_FILE) or b"").decode(errors="replace")
    with Depot(workspace, (), None) as depot:
        pins = tuple(_pins(depot, made))
    archives = tuple(filter(debian.is_official, re.findall(r"(?m)^URIs: (\S+)", sources)))
    outcomes = {result.id: result.outcome for result in store.index.evidence(entry.name)[1]}
    plain = msgspec.to_builtins(replace(environment.recipe, steps=steps))
    if (public := _without_logins(plain)) != plain:
        progress.warn("A login in one of the recipe's URLs is left out.")
    recipe, platform = msgspec.convert(public, Recipe), str(Platform.native())
    return Lock(entry.name, platform, archives, Pins(base.packages), recipe, pins, outcomes)


def _without_logins(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_logins(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_without_logins, value))
    return urls.without_web_login(value) if isinstance(value, str) else value


def _portable(box: Sandbox, workspace: Workspace, step: Step, product: Product) -> Step:
    match step:
        case Checkout():
            return replace(step, digest=trees.digest(trees.in_layer(workspace, product.layer)))
        case Install():
            return replace(step, resolved=lock_files.kept(box, step))
        case PythonPackages():
            # The pins stand for all that was asked.
            extra = {k: tuple(map(urls.without_login, v)) for k, v in step.for_builds.items()}
            bare = PythonPackages(step.python, step.as_of, projects=step.projects, for_builds=extra)
            return replace(bare, later=step.later, stand_ins=step.stand_ins)
    return step


def _pins(depot: Depot, made: list[tuple[Step, Product]]) -> Iterator[Pins]:
    present: set[tuple[str, str]] = set()
    for step, product in made:
        if isinstance(step, Install) and not (step.kind or step.locks):
            progress.warn(f"The lock can't pin what this step downloads: {step.title}")
        if not isinstance(step, PythonPackages):
            yield Pins(product.packages)
            continue
        fetched = (each for each in product.packages if each.origin and not _is_project(each, step))
        new = [p for p in fetched if p.kind != "python" or (p.name, p.version) not in present]
        yield Pins(tuple(sorted(_with_files(depot, step, new))))
        present = {(each.name, each.version) for each in product.packages if each.kind == "python"}


def _is_project(package: Package, step: PythonPackages) -> bool:
    path = unquote(package.origin.removeprefix("-e ")).removeprefix("file://").rstrip("/")
    return path in map(python_packages.folder_of, step.projects)


def _with_files(depot: Depot, step: PythonPackages, packages: list[Package]) -> Iterator[Package]:
    yield from (each for each in packages if each.origin != INDEX)
    asked = [each for each in packages if each.origin == INDEX]
    chosen = [
        wheels.best(each, links, step.python, step.later.get(each.name, step.as_of))
        for each, links in zip(asked, depot.links(asked) if asked else [], strict=True)
    ]
    if gone := [each for each, link in zip(asked, chosen, strict=True) if link is None]:
        raise Unavailable(gone)
    for package, link in zip(asked, filter(None, chosen), strict=True):
        given = hashes(link).get("sha256")
        digest = f"sha256:{given}" if given else depot.hash_of(link)
        yield replace(package, hash=digest, file=link.filename)

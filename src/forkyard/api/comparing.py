"""What differs between two environments."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from forkyard.images import inventory
from forkyard.sandbox.writable import Change
from forkyard.store.environment import Environment, Image
from forkyard.store.workspace import Workspace


class Changed(msgspec.Struct, frozen=True):
    """None stands for one that is absent."""

    kind: str
    name: str
    old: str | None
    new: str | None


class Difference(msgspec.Struct, frozen=True):
    packages: list[Changed]
    settings: list[Changed]
    files: list[Change]


def compare(workspace: Workspace, old: Environment, new: Environment) -> Difference:
    """Files differ by content, type, mode and owner, and not by time."""
    store = workspace.store
    stacks = ([f"{store.layers}/{layer}" for layer in each.layers] for each in (old, new))
    files = store.launcher.as_owner("differences.across", *stacks)
    return Difference(
        list(_changed(_versions(workspace, old), _versions(workspace, new))),
        list(_changed(_settings(old), _settings(new))),
        [Change(path.encode(errors="replace").decode(), kind) for path, kind in files],
    )


def _changed(
    old: Mapping[tuple[str, str], str], new: Mapping[tuple[str, str], str]
) -> Iterator[Changed]:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield Changed(*key, old.get(key), new.get(key))


def _versions(workspace: Workspace, environment: Environment) -> dict[tuple[str, str], str]:
    found = defaultdict(list)
    for package in inventory.packages(workspace, environment):
        found[package.kind, package.name].append(package.version)
    return {key: ", ".join(versions) for key, versions in found.items()}


def _settings(environment: Environment) -> dict[tuple[str, str], str]:
    image, suite = environment.image or Image(), environment.suite
    own = {"directory": environment.directory, "tests": suite and suite.title, "user": image.user}
    own |= {"entrypoint": " ".join(image.entrypoint), "command": " ".join(image.command)}
    return {
        **{("setting", name): value for name, value in own.items() if value},
        **{("variable", name): value for name, value in environment.variables.items()},
        **{("service", each.name): each.command for each in environment.services},
    }

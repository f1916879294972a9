"""Turns names into environments, making `base` on first use."""

from forkyard.errors import InputError
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.environment import Environment
from forkyard.store.index import Entry, check_name
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

BASE = "base"


def resolve(store: Store, reference: str) -> Entry:
    """The environment with this name or digest. `base` is made if it is missing."""
    if not isinstance(reference, str):
        raise InputError(f"{reference!r} is not an environment's name.")
    if entry := store.index.find(reference):
        return entry
    if reference == BASE:
        _make_base(store)
    return find(store, reference)


def find(store: Store, reference: str) -> Entry:
    """The environment with this name or digest. Raises InputError if there is none."""
    if entry := store.index.find(reference):
        return entry
    import difflib

    similar = difflib.get_close_matches(reference, [e.name for e in store.index.entries()], 1)
    raise InputError(
        f"There is no environment named {reference!r}.",
        f"Did you mean {similar[0]!r}?" if similar else "`forkyard ls` lists those there are.",
    )


def check_new_name(name: str) -> None:
    """Raise InputError unless a build or a snapshot may take this name."""
    check_name(name)
    if name == BASE:
        raise InputError("The name 'base' is reserved for minimal Debian.", "Choose another.")


def save(box: Sandbox, name: str) -> str:
    """Give a sandbox's present state a name. Returns the new environment's digest."""
    check_new_name(name)
    with box.store.workspace() as workspace:
        environment = box.snapshot(workspace)
        box.store.index.tag(name, environment)
    return environment.digest


def update_base(workspace: Workspace, old: Environment) -> Environment:
    """Make the base anew, and move its name if any package has changed."""
    from forkyard.images.base import make_base

    new = make_base(workspace.store, workspace)
    if {(p.name, p.version, p.hash) for p in new.packages} == {
        (p.name, p.version, p.hash) for p in old.packages
    }:
        return old
    workspace.store.index.tag(BASE, new)
    return new


def _make_base(store: Store) -> None:
    from forkyard.images.base import make_base

    _ = store.launcher  # Without user namespaces, fail now rather than after the download.
    with store.exclusively(BASE, "making the base"), store.workspace() as workspace:
        if store.index.find(BASE) is None:
            store.index.tag(BASE, make_base(store, workspace))

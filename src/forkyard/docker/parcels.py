"""Takes files from a folder or an environment, and makes a layer that has them somewhere else."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from forkyard.docker.words import Malformed
from forkyard.oci.layers import Allowance
from forkyard.store.cache import Made, cached
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace


class Order(NamedTuple):
    """Some sources under one root. `linux/gathering.py` has the meaning of each field."""

    root: Path | Environment
    sources: Sequence[str]
    ignored: Sequence[str] = ()
    excluded: Sequence[str] = ()
    parents: bool = False
    unpacks: bool = False


class Place(NamedTuple):
    """`linux/placing.py` has the meaning of each field."""

    destination: str
    user: str = ""
    mode: str = ""


class _Parcel(NamedTuple):
    path: Path
    digest: str
    are_folders: list[bool]


def deliver(
    workspace: Workspace, below: Sequence[str], orders: Sequence[Order], place: Place, title: str
) -> str:
    """A layer to lie on `below`, from the cache unless a source's content or mode has changed."""
    store = workspace.store
    # A layer never changes, so it need not be read to be known.
    parcels = {n: _gather(workspace, o) for n, o in enumerate(orders) if isinstance(o.root, Path)}
    known = [
        (order.root.layers, order[1:])
        if isinstance(order.root, Environment)
        else (parcels[number][1:], order.unpacks)
        for number, order in enumerate(orders)
    ]

    def make() -> Made:
        parcels.update({n: _gather(workspace, o) for n, o in enumerate(orders) if n not in parcels})
        listed = [
            (str(parcels[n].path), parcels[n].are_folders, order.unpacks)
            for n, order in enumerate(orders)
        ]
        folder, allowance = workspace.new_path(), Allowance(store, "An archive")
        with _complaints(allowance):
            stack = workspace.mountable(below, folder)
            store.launcher.as_owner("placing.place", stack, listed, *place, allowance.left)
        return workspace.seal(folder / "upper"), []

    try:
        return cached(workspace, ("copy", below, known, place), title, make)[0]
    finally:
        for parcel in parcels.values():
            parcel.path.unlink()


def _gather(workspace: Workspace, order: Order) -> _Parcel:
    store, path = workspace.store, workspace.new_path()
    root: object = str(order.root)
    ignored = list(order.ignored)
    if isinstance(order.root, Environment):
        root = workspace.mountable(order.root.layers, workspace.new_path())
    elif (home := store.home.resolve()).is_relative_to(order.root.resolve()):
        ignored.append(str(home.relative_to(order.root.resolve())))
    arguments = root, list(order.sources), ignored, list(order.excluded), order.parents
    with path.open("xb") as file, _complaints(Allowance(store, "A source")):
        found = store.launcher.as_owner("gathering.gather", *arguments, fds=[file.fileno()])
    return _Parcel(path, *found)


@contextmanager
def _complaints(allowance: Allowance) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        if error.errno == errno.EFBIG:
            raise allowance.exceeded() from None
        raise Malformed((error.strerror or "").removeprefix("ValueError: ")) from error

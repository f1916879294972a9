"""A lock in a folder with all that it names, for a rebuild without network."""

from pathlib import Path

from msgspec.structs import replace

from forkyard import progress
from forkyard.oci import layers
from forkyard.portable import kits
from forkyard.portable.depot import PACKAGES, Depot, Unavailable, name_of, put
from forkyard.portable.lock import FILE, Lock, Pins, dumps
from forkyard.portable.replay import LAYERS, layer_name
from forkyard.recipes.recipe import Run, Step
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace


def write(workspace: Workspace, environment: Environment, lock: Lock, folder: Path) -> None:
    """Debian's and Python's packages go in as their files, and all else as its step's layer."""
    steps: list[Step | None] = [None, *lock.recipe.steps]
    pins, as_layers = [lock.base, *lock.steps], {}
    with Depot(workspace, lock.archives, None) as depot:
        for number, (step, product) in enumerate(zip(steps, environment.products, strict=True)):
            if step and can_carry(depot, step, pins[number]):
                for package, path in depot.files(pins[number].pinned).items():
                    put(path, folder / PACKAGES / name_of(package))
            elif product.layer and not isinstance(step, Run):
                as_layers[number] = product.layer
    progress.step(f"Packing {len(as_layers)} layers")
    packed = layers.pack_all(workspace, list(as_layers.values()), whiteouts=True)
    for number, layer in zip(as_layers, packed, strict=True):
        put(layer.path, folder / LAYERS / layer_name(layer.diff_id))
        pins[number] = replace(pins[number], layer=layer.diff_id)
    put(dumps(replace(lock, base=pins[0], steps=tuple(pins[1:]))), folder / FILE)


def can_carry(depot: Depot, step: Step, pins: Pins) -> bool:
    """Whether a step needs only its packages' files, and those are still to be had."""
    if not kits.is_self_contained(step, pins.pinned):
        return False
    try:
        depot.files(pins.pinned)
    except Unavailable as error:
        progress.warn(f"{error.cause} The step's own files are taken instead.")
        return False
    return True

"""Makes an environment of an image. Images that share layers share them in the store too."""

import os
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from forkyard import progress
from forkyard.errors import InputError
from forkyard.oci import archives, configs, documents, layers, registry
from forkyard.oci.documents import Found, Platform
from forkyard.oci.references import Reference
from forkyard.store.cache import recalled, step_key
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace


def load(workspace: Workspace, place: str, platform: Platform | None) -> tuple[str, Environment]:
    """The image's own name or else its file's, and the image. An existing path wins.

    Without a platform, a registry is asked for this machine's, and a file may hold any one.
    """
    if (found := _on_disk(place)) is None:
        if place.startswith((".", "/", "~")) or place.endswith((".tar", ".gz", ".tgz", ".zst")):
            raise InputError(f"There is no file or folder {place!r}.")
        reference = Reference.parse(place.removeprefix("docker://"))
        return str(reference), pull(workspace, reference, platform or Platform.native())
    path, tag = found
    with archives.opened(workspace, path, tag, platform or Platform.native()) as image:
        environment = _unpack(workspace, image._replace(name=str(path)), platform)
    # A file can claim any name, but a digest is a promise.
    with suppress(InputError):
        if not (reference := Reference.parse(image.name)).is_digest:
            _remember(workspace, reference, environment)
    return image.name or path.absolute().name.partition(".")[0], environment


def pull(workspace: Workspace, reference: Reference, platform: Platform) -> Environment:
    """Ask the registry, and download the layers that the store lacks."""
    progress.step(f"Pulling {reference}")
    with registry.connected(reference) as repository:
        image, folder = repository.image(platform), workspace.new_path()
        allowance = layers.Allowance(workspace.store, str(reference))
        if sum(layer.size for layer in image.layers) > allowance.left[0]:
            raise allowance.exceeded()
        environment = _unpack(workspace, repository.found(image, folder), platform)
    workspace.store.delete(folder)
    _remember(workspace, reference, environment)
    return environment


def known(workspace: Workspace, reference: Reference) -> Environment | None:
    """The image for this machine that last came under a name, if the store still has it."""
    record = workspace.store.index.plan(_key(workspace, reference))
    environment = msgspec.json.decode(record, type=Environment) if record else None
    return environment if environment and workspace.pin(environment.layers) else None


def _remember(workspace: Workspace, reference: Reference, environment: Environment) -> None:
    if environment.image and not environment.image.platform:
        record = msgspec.json.encode(environment)
        workspace.store.index.add_plan(_key(workspace, reference), environment.layers[-1], record)


def _key(workspace: Workspace, reference: Reference) -> str:
    return step_key(workspace.store, ("image", reference))


def _on_disk(place: str) -> tuple[Path, str] | None:
    """A path, and what follows it after a colon."""
    ends = [len(place), *(at for at, character in enumerate(place) if character == ":")]
    for end in ends:
        path = Path(os.path.expanduser(place[:end]))
        # A folder named like an image is no reason not to pull that.
        is_layout = any(map(os.path.exists, (path / "index.json", path / "manifest.json")))
        if end and (os.path.isfile(path) or is_layout or ("/" in place[:end] and path.exists())):
            return path, place[end + 1 :]
    return None


def _unpack(workspace: Workspace, found: Found, platform: Platform | None) -> Environment:
    store = workspace.store
    config = documents.decode(found.config, configs.Config, found.name)
    if config.os != "linux" or not config.platform.suits(platform or config.platform):
        raise documents.unsuited(found.name, platform or Platform.native(), config.platform)
    if not config.platform.suits(Platform.native()):
        progress.warn(f"{found.name} is for {config.platform}, and may not run here.")
    diff_ids, stack, done = config.rootfs.diff_ids or [], tuple[str, ...](), 0
    for diff_id in diff_ids:
        if not (made := recalled(workspace, ("unpack", stack, diff_id))):
            break
        stack, done = workspace.stack(stack, made[0]), done + 1
    allowance = layers.Allowance(store, found.name)
    with closing(found.open_layers(done)) as files:
        for number, diff_id in enumerate(diff_ids[done:], done + 1):
            if (file := next(files, None)) is None:
                raise InputError(f"{found.name} is damaged: it lacks a layer.")
            progress.detail(f"Unpacking layer {number} of {len(diff_ids)}")
            layer = layers.unpack(workspace, stack, file, diff_id, allowance)
            store.index.add_step(step_key(store, ("unpack", stack, diff_id)), layer, [])
            stack = workspace.stack(stack, layer)
    return configs.environment(config, stack or (workspace.empty(),))

"""The lock files that a package manager writes. They are kept for a rebuild to follow."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from forkyard.images.access import RELAYS
from forkyard.images.stand_ins import content_of, restore
from forkyard.recipes.recipe import CACHES, Install
from forkyard.sandbox.sandbox import Sandbox

_KEPT = f"{CACHES}/resolved"


@contextmanager
def following(box: Sandbox, step: Install, relays: Mapping[str, str]) -> Iterator[None]:
    """Put the step's resolution in place, and keep the one that the block leaves."""
    originals = {path: content_of(box, path) for path in _paths(box, step).values()}
    for name, path in _paths(box, step).items():
        if (text := step.resolved.get(name)) is not None:
            for registry, url in relays.items():
                text = text.replace(_stand_in(registry), url)
            box.write(path, text.encode())
    yield
    for path, original in originals.items():
        if (written := content_of(box, path)) and written != original:
            box.write(_KEPT + path, _portable(written.decode(errors="replace"), relays).encode())
            if not step.leaves_locks:
                restore(box, path, original)


def kept(box: Sandbox, step: Install) -> dict[str, str]:
    """What a step resolved, from a sandbox of the environment that it helped to make."""
    found = {name: content_of(box, _KEPT + path) for name, path in _paths(box, step).items()}
    return {name: content.decode(errors="replace") for name, content in found.items() if content}


def _paths(box: Sandbox, step: Install) -> dict[str, str]:
    folder = box.resolve(step.directory or "")
    return {name: posixpath.normpath(posixpath.join(folder, name)) for name in step.locks}


def _portable(text: str, relays: Mapping[str, str]) -> str:
    for registry, url in relays.items():
        text = text.replace(url, _stand_in(registry))
    # Without the address of a registry's tarball, npm asks whichever registry it has.
    return re.sub(r'(?m)^\s*"resolved": "https?://[^"]*/-/[^"]*\.tgz",\n', "", text)


def _stand_in(registry: str) -> str:
    return f"http://{registry.replace('_', '-')}.{RELAYS}/"

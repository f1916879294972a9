"""Runs a language's own package manager as a build step.

It runs a stranger's code, so it gets no cache that another build reads, and no credential.
"""

from contextlib import ExitStack, closing
from datetime import UTC, datetime

from forkyard.host import mirrors
from forkyard.host.connect import connect
from forkyard.host.settings import Settings
from forkyard.images import clients, commands, lock_files, python_indexes
from forkyard.images.access import Access, access
from forkyard.images.registry_relay import Relay
from forkyard.network import host
from forkyard.recipes.recipe import MTIME, Install, Package
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.workspace import Workspace

_LISTING_SECONDS = 120


def install(workspace: Workspace, under: Environment, step: Install) -> tuple[str, list[Package]]:
    """The new layer, and the packages that the step lists. Raises StepFailed if it fails."""
    store = workspace.store
    with ExitStack() as stack:
        network = stack.enter_context(access(store.settings))
        relays = publish(store.settings, network, step.as_of, stack)
        lent = clients.configure(relays, network.proxy, host.certificates())
        lent.variables |= python_indexes.variables(store.settings, network, stack)
        options = Options(network, variables=lent.variables, files=lent.files)
        box = stack.enter_context(Sandbox(store, under, options))
        box.user = step.user
        with lock_files.following(box, step, relays):
            commands.script(box, step.title, step.command, step.directory)
            packages = _packages(box, step)
        # Download caches and logs go there, and they name the mirror.
        box.run(["find", "/tmp", "-mindepth", "1", "-delete"])
        return box.seal(workspace, mtime=None if step.keeps_times else MTIME), packages


def publish(
    settings: Settings, network: Access, as_of: datetime | None, stack: ExitStack
) -> dict[str, str]:
    """A relay's URL for each of the user's mirrors, until the stack unwinds."""
    if not (configured := mirrors.configured(settings)):
        return {}
    client, urls = stack.enter_context(closing(connect())), {}
    day = f"{as_of or datetime.now(UTC):%Y-%m-%d}"
    for name, mirror in configured.items():
        relay = Relay(client, mirror._replace(url=mirror.url.replace("{date}", day)))
        urls[name] = relay.url = network.publish(name.replace("_", "-"), relay.get)
    return urls


def _packages(box: Sandbox, step: Install) -> list[Package]:
    command = box.command(step.listing or "true", directory=step.directory)
    rows = map(str.split, box.run(command, timeout=_LISTING_SECONDS).stdout.splitlines())
    sound = (row for row in rows if len(row) in (2, 3) and "".join(row).isprintable())
    return sorted({Package(step.kind, *row) for row in sound})

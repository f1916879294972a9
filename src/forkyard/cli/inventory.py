"""`ls`, `rm` and `gc`."""

from argparse import Namespace
from datetime import UTC, datetime
from typing import Any

from forkyard.cli.display import say, say_json, say_table, size
from forkyard.images import environments
from forkyard.store.collection import collect
from forkyard.store.index import Entry
from forkyard.store.store import Store


def ls(arguments: Namespace) -> int:
    """List the environments. A size counts shared layers in full."""
    index = Store.open().index
    sizes = index.layer_sizes()
    rows = [summary(entry, sizes) for entry in index.entries()]
    if arguments.json:
        say_json({"environments": rows})
    else:
        say_table([("NAME", "DIGEST", "VERDICT", "SIZE", "CREATED"), *map(_cells, rows)])
    return 0


def summary(entry: Entry, sizes: dict[str, int]) -> dict[str, Any]:
    """The facts that `ls` and `show` share."""
    environment = entry.environment
    return {
        "name": entry.name,
        "digest": environment.digest,
        "verdict": environment.verification and environment.verification.verdict,
        "size": sum(sizes.get(layer, 0) for layer in environment.layers),
        "created": datetime.fromtimestamp(int(entry.created), UTC),
    }


def rm(arguments: Namespace) -> int:
    """Remove names: all of them, or none if one is unknown."""
    store = Store.open()
    for name in [environments.find(store, name).name for name in arguments.environments]:
        store.index.untag(name)
        say(f"Removed {name}. `forkyard gc` frees its space.")
    return 0


def gc(arguments: Namespace) -> int:
    """Collect garbage."""
    done = collect(Store.open(), downloads=arguments.downloads)
    if arguments.json:
        say_json(done._asdict())
    else:
        removed = f"{done.layers} layers and {done.workspaces} abandoned workspaces"
        say(f"Freed {size(done.freed_bytes)}: {removed}.")
    return 0


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    created = f"{row['created'].astimezone():%Y-%m-%d %H:%M}"
    return row["name"], row["digest"][:12], row["verdict"] or "-", size(row["size"]), created

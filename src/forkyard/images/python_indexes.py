"""The Python indexes as an installer in a sandbox sees them, and its complaints about them."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from forkyard.errors import HostError
from forkyard.host import pypi
from forkyard.host.settings import Settings
from forkyard.host.urls import redact
from forkyard.images.access import Access
from forkyard.recipes.recipe import PythonPackages

_UNDATED = re.compile(r"is missing an upload date|has no publish time|expected a timestamp")
_UNREACHABLE = re.compile(
    r"(?m)^error: (Failed to fetch|Request failed after)|Retrying \(Retry\(total=0|too many 502"
    r"|lack of valid authentication|returned a 403 Forbidden"
    # A file that the index lists. One that the project names by URL is the project's affair.
    r"|Failed to download `[^`@]*`\n  cause: Request failed after"
)


@contextlib.contextmanager
def reach(
    settings: Settings, network: Access, step: PythonPackages, *, relayed: bool, cpu_torch: bool
) -> Iterator[list[str]]:
    """The indexes to install from: the default one, then the others, best first."""
    with _users(settings, network, step, relayed=relayed) as (default, *extras):
        if not cpu_torch:
            yield [default, *extras]
            return
        from forkyard.images.torch_relay import relay

        name = _name("torch", f"{pypi.indexes(settings)!r} {redact(settings.torch_index)}")
        with relay(settings) as site:
            yield [default, f"{network.publish(name, site)}simple/", *extras]


@contextlib.contextmanager
def _users(
    settings: Settings, network: Access, step: PythonPackages, *, relayed: bool
) -> Iterator[list[str]]:
    """The user's indexes with the default one first, or the relay that stands for them."""
    configured = pypi.indexes(settings)
    if relayed or configured.private or needs_pip(step):
        from forkyard.images.index_relay import relay

        # pip can't resolve by date, so the relay hides later uploads from it.
        dated = (lambda name: step.later.get(name, step.as_of)) if needs_pip(step) else None
        with relay(settings, before=dated) as site:
            yield [f"{network.publish(_name('index', repr(configured)), site)}simple/"]
    else:
        yield list(configured.urls or [pypi.public_index()])


def variables(settings: Settings, network: Access, stack: contextlib.ExitStack) -> dict[str, str]:
    """What tells a script's own pip or uv of the user's indexes, until the stack unwinds."""
    if not pypi.indexes(settings).urls:
        return {}
    from forkyard.images.index_relay import relay

    url = f"{network.publish('python', stack.enter_context(relay(settings)))}simple/"
    trusted = urlsplit(url).hostname or ""
    return {"PIP_INDEX_URL": url, "PIP_TRUSTED_HOST": trusted, "UV_DEFAULT_INDEX": url}


def _name(kind: str, origin: str) -> str:
    """uv's cache goes by address, so the same indexes keep theirs and others get another."""
    return f"{kind}-{hashlib.sha256(origin.encode()).hexdigest()[:16]}"


def needs_pip(step: PythonPackages) -> bool:
    """Whether the interpreter is one that uv can't install for."""
    return step.python.startswith("2")


def uv_config(indexes: list[str]) -> str:
    """A uv.toml that names these indexes."""
    # Ten minutes is what the public index allows. Many mirrors say nothing, and the installation
    # would then ask again for every page and file that the prefetch has just read.
    fresh = 'cache-control = { api = "max-age=600", files = "max-age=600" }'
    return "".join(
        f"[[index]]\nurl = {json.dumps(url)}\ndefault = {json.dumps(number == 0)}\n{fresh}\n"
        for number, url in enumerate(indexes)
    )


def lacks_dates(log: str) -> bool:
    """Whether uv failed because an index gives no upload times."""
    return bool(_UNDATED.search(log))


def raise_if_unreachable(log: str) -> None:
    """Raise HostError if an installer failed because of the index, not the project."""
    if _UNREACHABLE.search(log):
        raise HostError(
            f"Can't reach the Python package index: {log.strip().splitlines()[-1].strip()}",
            "Check the network and your credentials, or name an index in FORKYARD_INDEX_URL.",
        )

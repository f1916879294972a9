"""Turns what a user asks of a sandbox into its options."""

from collections.abc import Mapping, Sequence

from forkyard.network.choice import NetworkChoice, choose
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.limits import Limits
from forkyard.sandbox.sandbox import Options
from forkyard.store.environment import Environment


def gather(
    environment: Environment,
    *,
    network: NetworkChoice,
    hostname: str | None = None,
    variables: Mapping[str, str] | None,
    mounts: Sequence[Mount],
    limits: Limits,
    gpus: str | Sequence[int] | None,
    services: bool,
) -> Options:
    """Raises InputError for what makes no sense, and HostError for GPUs that aren't there."""
    variables, mounts = dict(variables or {}), [mounts] if isinstance(mounts, Mount) else [*mounts]
    if gpus is not None:
        from forkyard.host import nvidia

        # A device that is mounted read-only can be used, but not given to another owner.
        mounts += [Mount(host, inside, read_only=True) for host, inside in nvidia.find(gpus)]
        others = (environment.variables | variables).get("LD_LIBRARY_PATH")
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, (nvidia.LIBRARIES, others)))
    return Options(choose(network), hostname, variables, mounts, limits=limits, services=services)

"""Tries a whole sandbox, with neither the network nor the base."""

import os
from collections.abc import Collection

from forkyard.errors import HostError
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store

_SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/gnu/store")
_PATIENCE = 30


def try_sandbox(store: Store) -> Collection[str]:
    """Run the host's own shell on an empty layer. Raises ForkyardError or OSError if that fails.

    Nothing less will do: some hosts let a namespace be made and then deny its use. Returns
    the features of the sandbox's cgroup.
    """
    mounts = [
        Mount(os.path.realpath(folder), folder, read_only=True)
        for folder in _SYSTEM_FOLDERS
        if os.path.isdir(folder)
    ]
    with store.workspace() as workspace:
        empty = workspace.new_path()
        empty.mkdir()
        environment = Environment(layers=(workspace.seal(empty),))
        with Sandbox(store, environment, Options(mounts=mounts)) as sandbox:
            result = sandbox.run(["/bin/sh", "-c", "echo works > /trial"], timeout=_PATIENCE)
            if result.exit_code != 0 or sandbox.read("/trial") != b"works\n":
                said = result.stderr.strip().partition("\n")[0] or f"status {result.exit_code}"
                raise HostError(f"A sandbox started, but its command failed ({said}).")
            return sandbox.connection.cgroup.features

"""The kernel's side of a sandbox, on the standard library alone."""

SCRATCH = "/dev/forkyard"
"""A folder in memory for forkyard's own files in each sandbox. No snapshot keeps it."""

MOUNT = "mount-"
"""With its number, the folder of a mount's own overlay, beside the sandbox's writable layer."""

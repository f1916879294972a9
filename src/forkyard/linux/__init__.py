"""The kernel's side of a sandbox, on the standard library alone."""

SCRATCH = "/dev/forkyard"
"""A folder in memory for forkyard's own files in each sandbox. No snapshot keeps it."""

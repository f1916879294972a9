"""Running environments: commands, files and snapshots."""

"""Immutable layers on disk, and the index that names stacks of them."""

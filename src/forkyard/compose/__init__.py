"""Compose files: several services on a private network."""

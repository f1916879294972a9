"""Locks, and all that is made of them: bundles, Dockerfiles, rebuilds and rebases."""

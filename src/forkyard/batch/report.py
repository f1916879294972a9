"""A run's report: one page that needs nothing else."""

from collections.abc import Callable
from pathlib import Path

from forkyard.batch.records import Record, Summary


def render(records: list[Record], *, title: str, log: Callable[[str], Path]) -> str:
    """The page."""
    return f"<!doctype html><title>forkyard</title><p>{Summary.of(records).verdicts}"

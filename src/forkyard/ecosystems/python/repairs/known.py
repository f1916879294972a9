"""The rules, in the order in which they are asked."""

from collections.abc import Iterator

from forkyard.ecosystems import rules
from forkyard.ecosystems.python.repairs import installing
from forkyard.ecosystems.rules import Failure, Repair


def find(failure: Failure) -> Iterator[Repair]:
    """The changes that the evidence calls for, likeliest first."""
    return rules.apply(installing.RULES, failure)

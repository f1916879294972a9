"""Every language, in the order in which they are asked about a project."""

from forkyard.ecosystems.protocol import Ecosystem
from forkyard.ecosystems.python.provider import Python

ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(),)

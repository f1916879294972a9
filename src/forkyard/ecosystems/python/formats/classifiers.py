"""Trove classifiers."""

import re

from forkyard.ecosystems.python.declarations import Declarations, Fact


def read_classifiers(declared: Declarations, classifiers: list[str], source: str) -> None:
    """Note the versions of Python that they list. A bare "3" counts too: it rules out 2-only."""
    for classifier in classifiers:
        if match := re.match(r"Programming Language :: Python :: (\d[\d.]*)", classifier):
            declared.tested_python.append(Fact(match[1], source))

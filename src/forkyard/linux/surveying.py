"""Looks through a stack without running anything in it. Runs through `Launcher.as_owner`."""

import os
import re

from forkyard.linux import stacks

_LONGEST = 2**25


def survey(stack: stacks.Stack, files: list[str], pattern: str) -> tuple[list[str], list[str]]:
    """The text of each file, if it is one, and every path in which a pattern is found."""
    stacks.confine(stacks.mount(stack))
    search = re.compile(pattern).search
    paths = (
        os.path.join(folder, name)
        for folder, children, names in os.walk("/")
        for name in (*children, *names)
    )
    return list(map(_text, files)), list(filter(search, paths))


def _text(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return file.read(_LONGEST).decode(errors="replace")

"""Example files of variables, such as .env.example. A real .env may hold secrets."""

import io
import re
from string import Template

from forkyard.ecosystems.tree import Tree

_FILES = ("*.env*", "env.*", "*/.env.*")
_EXAMPLE = re.compile(r"(?i)ex|sample|templ|dist|test")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TO_FILL_IN = re.compile(r"[$\0]|<.*>|^#")
_MOST_LINES = _LONGEST = 1000
"""References can double a value with each line, and the parser is slow on long lines."""


def examples(tree: Tree) -> dict[str, str]:
    """The values by name. One that is left for the user to fill in is empty."""
    # The library's own expansion would read the host's variables.
    from dotenv.parser import parse_stream

    found: dict[str, str] = {}
    for file in tree.files(*_FILES):
        lines = file.text_or_nothing().split("\n") if _EXAMPLE.search(file.name) else []
        text = "\n".join(line for line in lines[:_MOST_LINES] if len(line) <= _LONGEST)
        for name, value, *_ in parse_stream(io.StringIO(text)):
            if name and value is not None and _NAME.fullmatch(name):
                value = Template(value).safe_substitute(found)
                found[name] = "" if len(value) > _LONGEST or _TO_FILL_IN.search(value) else value
    return found

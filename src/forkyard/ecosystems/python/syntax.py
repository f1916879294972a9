"""Parsing Python that may have been written for another version."""

import ast
import re
import warnings

_PYTHON_2_MESSAGES = ("Missing parentheses in call", "multiple exception types", "leading zeros")
_PYTHON_2_STATEMENT = re.compile(r"""print ["'\w>]|except [\w.]+, *\w+:|raise \w+, """)
_PYTHON_2_LINE = re.compile(
    r"""\bprint\s+["'\w>]|\bexcept\b[^:]*,\s*\w+\s*:|\braise\s+[\w.]+\s*,"""
    r"""|\bur["']|\b\d+L\b|`[\w.]+`|\w\s*<>\s*\w"""
)


def parse(text: str) -> ast.Module:
    """Raises SyntaxError, and nothing else, for text that this interpreter can't parse."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (ValueError, RecursionError, MemoryError):
            raise SyntaxError("it is not Python") from None


def is_python_2(error: SyntaxError) -> bool:
    return (
        isinstance(error, TabError)
        or error.msg.startswith(_PYTHON_2_MESSAGES)
        or bool(_PYTHON_2_LINE.search(error.text or ""))
    )


def may_be_newer(error: SyntaxError) -> bool:
    """Whether a later Python than this one might accept the line."""
    newer = r"""\b[ft]["'].*\{|^\s*(type \w+|(def|class) \w+\[)"""
    return "f-string" in error.msg or bool(re.search(newer, error.text or ""))


def looks_like_python_2(text: str) -> bool:
    """A quick guess, which spares most files a parse."""
    return bool(_PYTHON_2_STATEMENT.search(text))


def is_only_python_2(text: str) -> bool:
    try:
        parse(text)
    except SyntaxError as error:
        return is_python_2(error)
    return False

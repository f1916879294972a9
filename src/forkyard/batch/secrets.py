"""Keeps credentials out of a run's folder, which people pass around."""

import re

from forkyard.host.urls import redact

_TITLE = re.compile(r"(?i)token(?!s)|passw|secret|credential|(api|access|private).?key")
_ASSIGNMENT = re.compile(r"""(TOKEN|SECRET|PASSWORD|_KEY)=('[^']*'|"[^"]*"|[^\s"']+)""")
# With an unescaped "/" in it, a password is no part of a valid URL, but it is a password.
_BROKEN_LOGIN = re.compile(r"://[^\s/:@\[]+:(?!\d+/)[^\s@]*/[^\s@]*@")


def is_secret(title: str) -> bool:
    """Whether a column with this title may hold credentials."""
    return bool(_TITLE.search(title))


def without_secrets(text: str) -> str:
    """Without any URL's login or query, or the value given to a variable such as API_KEY."""
    if "://" in text:
        text = redact(_BROKEN_LOGIN.sub("://", text))
    return _ASSIGNMENT.sub(r"\1=***", text)


def scrubbed(value: object) -> object:
    """Plain data, with each text in it free of secrets and fit for UTF-8."""
    match value:
        case str():
            return without_secrets(value).encode(errors="replace").decode()
        case dict():
            return {scrubbed(key): scrubbed(item) for key, item in value.items()}
        case list() | tuple():
            return [scrubbed(item) for item in value]
    return value

"""Credentials in URLs and in netrc: finding them, and keeping them out of sight."""

import os
import re
from urllib.parse import unquote, urlsplit

# Greedy, because people leave an "@" in a password unescaped.
_USERINFO = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*://)(?P<userinfo>[^/\s]*)@")
_QUERY = re.compile(r"(https?://[^\s?#]*)[?#][^\s'\"]*")


def redact(text: str) -> str:
    """Remove whatever may be a secret from each URL in `text`: the login and the query."""
    return _QUERY.sub(r"\1", without_login(text))


def without_login(text: str) -> str:
    """The same for the login alone."""
    return _USERINFO.sub(_without_secret, text)


def without_web_login(text: str) -> str:
    """The same for http and https alone, and not for loopback, where tests have their servers."""
    return re.sub(r"(?i)(https?://)[^/\s'\"]*@(?!localhost\b|127\.)", r"\1", text)


def login(url: str) -> tuple[str, str] | None:
    """The user and password for `url`: its own, else those that netrc has for its host."""
    parts = urlsplit(url)
    if parts.password is not None:
        return unquote(parts.username or ""), unquote(parts.password)
    stored = _netrc_login(parts.hostname or "")
    if parts.username and (stored is None or stored[0] != unquote(parts.username)):
        return unquote(parts.username), ""
    return stored


def _without_secret(match: re.Match[str]) -> str:
    # Over ssh the user is part of the address. Over HTTP it is often a token.
    if "ssh" in match["scheme"]:
        return f"{match['scheme']}{match['userinfo'].partition(':')[0]}@"
    return match["scheme"]


def _netrc_login(host: str) -> tuple[str, str] | None:
    path = os.path.expanduser(os.environ.get("NETRC") or "~/.netrc")
    if not os.path.isfile(path):
        return None
    import netrc

    try:
        entry = netrc.netrc(path).authenticators(host)
    except (netrc.NetrcParseError, OSError, UnicodeError):
        return None
    return (entry[0], entry[2]) if entry else None

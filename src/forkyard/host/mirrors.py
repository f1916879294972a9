"""The user's mirrors of package registries: from the settings, else from each client's own."""

import os
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from forkyard import text
from forkyard.errors import InputError
from forkyard.host import urls
from forkyard.host.settings import Settings


class Mirror(NamedTuple):
    """An http, https or file URL, without a final slash."""

    url: str
    authorization: str = ""
    """The header's value."""


def configured(settings: Settings) -> dict[str, Mirror]:
    """By the name of its setting, less "_mirror". A registry without one is left to its client."""
    found = {}
    for name, read in _CLIENTS.items():
        if given := getattr(settings, f"{name}_mirror"):
            found[name] = _given(name, given)
        elif (mirror := read()) and mirror.url.startswith(("http://", "https://", "file:")):
            found[name] = mirror
    return found


def _given(name: str, place: str) -> Mirror:
    place = place.strip().removeprefix("sparse+")
    if place.startswith(("/", "~")):
        place = Path(place).expanduser().as_uri().replace("%7Bdate%7D", "{date}")
    if not re.match(r"https?://[^/\s]|file:/", place):
        raise InputError(f"Bad setting {name}_mirror.", "Give an http(s) URL or an absolute path.")
    return _mirror(place)


def _mirror(url: str, login: tuple[str, str] | None = None, token: str = "") -> Mirror:
    with suppress(ValueError):
        login = login or urls.login(url)
    basic = f"Basic {b64encode(':'.join(login).encode()).decode()}" if login else ""
    return Mirror(urls.redact(url).rstrip("/"), token or basic)


def _npm() -> Mirror:
    path = _variable("npm_config_userconfig") or "~/.npmrc"
    lines = re.findall(r"(?m)^\s*([^#;\s=]+)\s*=\s*[\"']?(.*?)[\"']?\s*$", _read(path))
    config = {key: os.path.expandvars(value) for key, value in lines}
    url = _variable("npm_config_registry") or config.get("registry", "")
    place = f"//{urls.redact(url).partition('//')[2].rstrip('/')}/"
    for key, value in config.items():
        scope, _, name = key.rpartition(":")
        scheme = {"_authToken": "Bearer", "_auth": "Basic"}.get(name)
        if scheme and scope and place.startswith(f"{scope.rstrip('/')}/"):
            return _mirror(url, token=f"{scheme} {value}")
    return _mirror(url)


def _go() -> Mirror:
    saved = re.search(r"(?m)^GOPROXY=(.*)", _read(os.environ.get("GOENV") or "~/.config/go/env"))
    proxies = os.environ.get("GOPROXY") or (saved[1] if saved else "")
    return _mirror(re.split("[,|]", proxies.strip())[0])


def _cargo() -> Mirror | None:
    import tomllib

    home = os.environ.get("CARGO_HOME") or "~/.cargo"
    with suppress(tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):
        config = tomllib.loads(_read(f"{home}/config.toml") or _read(f"{home}/config"))
        name = config["source"]["crates-io"]["replace-with"]
        url = config["source"].get(name, {}).get("registry") or config["registries"][name]["index"]
        # The other kind of index is a git repository, which a relay can't serve.
        return _mirror(url.removeprefix("sparse+")) if url.startswith("sparse+") else None
    return None


def _maven() -> Mirror | None:
    from xml.etree import ElementTree

    def field(element: ElementTree.Element, name: str) -> str:
        value = (element.findtext(f"{{*}}{name}") or "").strip()
        return os.path.expandvars(value.replace("${env.", "${"))

    with suppress(ElementTree.ParseError):
        root = ElementTree.fromstring(_read("~/.m2/settings.xml"))
        servers = root.iterfind("{*}servers/{*}server")
        logins = {field(s, "id"): (field(s, "username"), field(s, "password")) for s in servers}
        for mirror in root.iterfind("{*}mirrors/{*}mirror"):
            if {"*", "central", "external:*"} & set(
                re.split(r"\s*,\s*", field(mirror, "mirrorOf"))
            ):
                return _mirror(field(mirror, "url"), logins.get(field(mirror, "id")))
    return None


def _rubygems() -> Mirror | None:
    saved = re.findall(
        r"(?m)^BUNDLE_MIRROR__\S+: +[\"']?(\w+://[^\s\"']+)", _read("~/.bundle/config")
    )
    given = [value for name, value in os.environ.items() if name.startswith("BUNDLE_MIRROR__")]
    return next((_mirror(url) for url in (*given, *saved) if urlsplit(url).scheme), None)


_CLIENTS: dict[str, Callable[[], Mirror | None]] = {
    "npm": _npm,
    "go": _go,
    "cargo": _cargo,
    "maven": _maven,
    "gradle_plugins": lambda: None,
    "rubygems": _rubygems,
    "composer": lambda: None,
    "cran": lambda: None,
}


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def _read(path: str) -> str:
    try:
        return text.decode(Path(path).expanduser().read_bytes())
    except OSError:
        return ""

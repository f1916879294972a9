"""The Python package indexes that the user has configured."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from forkyard import text
from forkyard.errors import InputError
from forkyard.host.settings import Settings
from forkyard.host.urls import login, redact


class Indexes(NamedTuple):
    """The addresses of simple indexes. They may hold credentials, so never show or store them."""

    default: str | None = None
    extras: tuple[str, ...] = ()

    @property
    def urls(self) -> tuple[str, ...]:
        """The default index, then the extra ones. Empty when the client's own default will do."""
        if self.default is None and not self.extras:
            return ()
        return (self.default or public_index(), *self.extras)

    @property
    def private(self) -> bool:
        """Whether an index needs the user's credentials or files, which no sandbox may have."""
        configured = filter(None, (self.default, *self.extras))
        return any(url.startswith("file:") or "?" in url or login(url) for url in configured)

    def __repr__(self) -> str:
        return redact(f"Indexes({self.default!r}, {self.extras!r})")


def indexes(settings: Settings) -> Indexes:
    """Read the `index_url` setting, else uv's and pip's variables, then their files.

    The default index and the extra ones each come from the first place that names any.
    """
    if settings.index_url:
        return Indexes(as_url(settings.index_url))
    places = [*_from_variables(), *map(_from_uv, _uv_files()), _from_pip()]
    default = next((as_url(place.default) for place in places if place.default), None)
    extras = next((map(as_url, place.extras) for place in places if place.extras), ())
    return Indexes(default, tuple(url for url in dict.fromkeys(extras) if url != default))


def public_index() -> str:
    """The index that clients use when none is configured."""
    from unearth import PackageFinder

    return PackageFinder().sources[0]["url"]


def _from_variables() -> Iterator[Indexes]:
    def read(*names: str) -> tuple[str, ...]:
        return tuple(_named(word) for name in names for word in os.environ.get(name, "").split())

    for defaults, extras in (
        (read("UV_DEFAULT_INDEX", "UV_INDEX_URL"), read("UV_INDEX", "UV_EXTRA_INDEX_URL")),
        (read("PIP_INDEX_URL"), read("PIP_EXTRA_INDEX_URL")),
    ):
        yield Indexes(defaults[0] if defaults else None, extras)


def _named(word: str) -> str:
    name, equals, url = word.partition("=")
    return _with_login(url, name) if equals and "/" not in name else word


def _with_login(url: str, name: str) -> str:
    """Add the credentials that uv reads from variables for the index called `name`."""
    prefix = "UV_INDEX_" + "".join(c if c.isalnum() else "_" for c in name.upper())
    user, password = (os.environ.get(f"{prefix}_{key}", "") for key in ("USERNAME", "PASSWORD"))
    if not (user or password) or redact(url) != url:
        return url
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def _uv_files() -> list[Path]:
    if path := os.environ.get("UV_CONFIG_FILE"):
        return [Path(path)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    return [folder / "uv/uv.toml" for folder in (_user_folder(), *_system_folders())]


def _from_uv(path: Path) -> Indexes:
    if not (content := _read(path)):
        return Indexes()
    import tomllib

    try:
        return _from_uv_table(tomllib.loads(content))
    except (tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError):
        raise _malformed(path) from None


def _from_uv_table(table: dict[str, Any]) -> Indexes:
    options = table | table.get("pip", {})
    default, extras = options.get("index-url"), []
    for index in table.get("index", ()):
        url = _with_login(index["url"], index.get("name", ""))
        if index.get("default"):
            default = url
        elif not index.get("explicit"):
            extras.append(url)
    return Indexes(default, (*extras, *options.get("extra-index-url", ())))


def _pip_files() -> list[Path]:
    """pip's files, each overriding those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    system = [*(folder / "pip/pip.conf" for folder in _system_folders()), Path("/etc/pip.conf")]
    site = Path(sys.prefix, "pip.conf")
    if named and os.path.exists(named):
        return [*system, site, Path(named)]
    legacy = Path(os.path.expanduser("~/.pip/pip.conf"))
    return [*system, legacy, _user_folder() / "pip/pip.conf", site]


def _from_pip() -> Indexes:
    options = pip_options()
    return Indexes(options.get("index-url"), tuple(options.get("extra-index-url", "").split()))


def pip_options() -> dict[str, str]:
    """What pip's files say for `pip install`, by option name."""
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read_string(_read(path))
        except configparser.Error:
            raise _malformed(path) from None
    return {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _system_folders() -> list[Path]:
    folders = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    return [*map(Path, folders.split(":")), Path("/etc")]


def _read(path: Path) -> str:
    try:
        return text.decode(path.read_bytes())
    except OSError:
        return ""


def _malformed(path: Path) -> InputError:
    # The parser's own message would quote the line, and with it perhaps a password.
    return InputError(f"{path} is malformed.", "Correct it, or set FORKYARD_INDEX_URL.")


def as_url(address: str) -> str:
    """An index's address or folder as a URL. Raises InputError if it is neither."""
    address = address.strip()
    if address.startswith(("/", ".", "~")):
        return Path(os.path.abspath(os.path.expanduser(address))).as_uri()
    try:
        parts = urlsplit(address)
        if parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.port != 0):
            return address
    except ValueError:
        pass
    raise InputError(
        "A Python index is configured with something that is not a URL.",
        "Check FORKYARD_INDEX_URL and the index settings of uv and pip; escape any password.",
    )

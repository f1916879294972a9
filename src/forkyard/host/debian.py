"""The Debian mirror that this machine uses, and the files that lend it to a sandbox's apt."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from forkyard.errors import InputError
from forkyard.host import apt_config, tls
from forkyard.host.apt_config import Options, Source
from forkyard.host.settings import Settings
from forkyard.linux import SCRATCH

CODENAME = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

SOURCES_FILE = "/etc/apt/sources.list.d/debian.sources"
OPTIONS_FILE = "/etc/apt/apt.conf.d/90forkyard-host"
AUTHORITIES_FILE = f"{SCRATCH}/ca-certificates.crt"
"""Where a sandbox on the network finds the host's certificate authorities."""

_RELEASES = "stretch|buster|bullseye|bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable"
_LENT_OPTIONS = r"acquire::(https?::proxy(::[\w.-]+)?|check-valid-until|check-date)"


class Archive(NamedTuple):
    """Suites of the base's release at one address. The address holds no credential."""

    url: str
    suites: tuple[str, ...]
    login: tuple[str, str] | None = None


class Mirror(NamedTuple):
    """The main archive, then the security one if it is named, and the apt options to reach them."""

    archives: tuple[Archive, ...]
    options: Options

    def proxy(self, url: str) -> str | None:
        """apt's proxy for an address, "DIRECT" for none, or None to leave it to the variables."""
        parts = urlsplit(url)
        for name in (f"acquire::{parts.scheme}::proxy", "acquire::http::proxy"):
            if proxy := self.options.get(f"{name}::{parts.hostname}") or self.options.get(name):
                return proxy if "://" in proxy else "DIRECT"
        return None


def find_mirror(settings: Settings) -> Mirror | None:
    """The mirror that the settings name, else the host's apt's; None if neither names one."""
    options = apt_config.options()
    named = _from_setting(settings.debian_mirror) or _from_apt(options)
    if not named:
        return None
    return Mirror(
        tuple(_archive(url, suites, options) for url, suites in named),
        {name: value for name, value in options.items() if re.fullmatch(_LENT_OPTIONS, name)},
    )


def apt_files(mirror: Mirror | None, *, proxies: bool) -> dict[str, bytes]:
    """Files, by path in a sandbox, that point its apt at a mirror. They hold no secret.

    Without `proxies`, apt is left to follow the sandbox's proxy variables.
    """
    if mirror is None:
        return {}
    options = {
        name: without_proxy_login(value)
        for name, value in mirror.options.items()
        if proxies or "::proxy" not in name
    }
    # apt ignores SSL_CERT_FILE, and the official image has no certificates of its own.
    trust = {"acquire::https::cainfo": AUTHORITIES_FILE} if tls.bundle() else {}
    files = {
        SOURCES_FILE: sources_text(mirror.archives),
        OPTIONS_FILE: "".join(f'{name} "{value}";\n' for name, value in (options | trust).items()),
    }
    return {path: content.encode() for path, content in files.items() if content}


def without_proxy_login(proxy: str) -> str:
    """A proxy's address has no path, so all before an "@" goes, even with an unescaped "/"."""
    return re.sub(r"^(\w+://)?.*@", r"\1", proxy)


def sources_text(archives: tuple[Archive, ...]) -> str:
    """The archives as a deb822 sources file."""
    return "\n".join(
        f"Types: deb\nURIs: {archive.url}\nSuites: {' '.join(archive.suites)}\n"
        f"Components: main\nSigned-By: {KEYRING}\n"
        for archive in archives
    )


def is_official(url: str) -> bool:
    """Whether an address is one of the Debian project's own, and so no secret."""
    return (urlsplit(url).hostname or "").endswith(".debian.org")


def _from_setting(value: str) -> list[tuple[str, tuple[str, ...]]]:
    urls = value.split()
    if len(urls) > 2 or not all(map(_is_web_address, urls)):
        raise InputError(
            "The debian_mirror setting is not an http or https address.",
            "Give the folder that holds dists/; the security archive's may follow after a space.",
        )
    return list(zip(urls, [(CODENAME,), (f"{CODENAME}-security",)], strict=False))


def _from_apt(options: Options) -> list[tuple[str, tuple[str, ...]]]:
    sources = [source for source in apt_config.sources(options) if _address(source)]
    main = [s for s in sources if re.fullmatch(_RELEASES, s.suite) and _usable(s)]
    chosen = next((s for s in main if _is_debians(s, sources, options)), None)
    if chosen is None:
        return []
    updates = (f"{CODENAME}-updates",) if _has_updates(chosen, sources) else ()
    named = [(_address(chosen), (CODENAME, *updates))]
    for source in filter(_usable, sources):
        is_security = re.fullmatch(f"({_RELEASES})(-security|/updates)", source.suite)
        if is_security and _known_origin(source, options) is not False:
            return [*named, (_address(source), (f"{CODENAME}-security",))]
    return named


def _usable(source: Source) -> bool:
    """Whether a source could carry the base's release, which a frozen archive of another won't."""
    frozen = re.match(r"(archive|snapshot)\.debian\.", urlsplit(_address(source)).hostname or "")
    return "main" in source.components and (not frozen or source.suite.startswith(CODENAME))


def _is_debians(source: Source, sources: list[Source], options: Options) -> bool:
    """Third parties name their suites after Debian's, so a suite's name alone proves nothing."""
    if (known := _known_origin(source, options)) is not None:
        return known
    url = _address(source)
    if is_official(url) or _has_updates(source, sources):
        return True
    heads_system_list = source.file.stem in ("sources", "debian") and source is next(
        other for other in sources if other.file == source.file
    )
    return heads_system_list and "debian" in url


def _known_origin(source: Source, options: Options) -> bool | None:
    """Whether Debian publishes a source, by the index that apt last fetched or by its key."""
    address = _without_login(source.uri).partition(":")[2].removeprefix("//").rstrip("/")
    name = f"{address.replace('_', '%5f')}/dists/{source.suite}/InRelease".replace("/", "_")
    index = apt_config.read(apt_config.locate(options, "dir::state::lists") / name, 1024)
    if index:
        return "\nOrigin: Debian\n" in index
    return "debian-archive-" in source.signed_by if source.signed_by else None


def _has_updates(source: Source, sources: list[Source]) -> bool:
    wanted = (_address(source), f"{source.suite}-updates")
    return any((_address(other), other.suite) == wanted for other in sources)


def _address(source: Source) -> str:
    """A source's web address, or "". For a list of mirrors, that of the one apt tries first."""
    urls = [source.uri]
    if source.uri.startswith("mirror+file:"):
        listed = apt_config.read(source.file.parent / urlsplit(source.uri).path)
        lines = sorted(filter(str.strip, listed.splitlines()), key=_priority)
        urls = [line.split()[0] for line in lines]
    return next(filter(_is_web_address, urls), "").rstrip("/")


def _priority(line: str) -> float:
    match = re.search(r"\spriority:(\d+)", line)
    return float(match[1] if match else "inf")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _archive(url: str, suites: tuple[str, ...], options: Options) -> Archive:
    parts = urlsplit(url)
    public = _without_login(url).rstrip("/")
    if parts.username is not None:
        return Archive(public, suites, (unquote(parts.username), unquote(parts.password or "")))
    for entry in apt_config.logins(options):
        if _covers(entry.get("machine", ""), public):
            return Archive(public, suites, (entry.get("login", ""), entry.get("password", "")))
    return Archive(public, suites)


def _covers(machine: str, url: str) -> bool:
    """apt's rule: an entry that names no scheme is for https alone, and no port means any."""
    machine = machine if "://" in machine else f"https://{machine}"
    if not _is_web_address(machine):
        return False
    entry, wanted = urlsplit(machine), urlsplit(f"{url}/")
    same_server = (entry.scheme, entry.hostname) == (wanted.scheme, wanted.hostname)
    return same_server and entry.port in (None, wanted.port) and wanted.path.startswith(entry.path)


def _without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)

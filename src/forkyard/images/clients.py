"""Tells each package manager of the proxy, the authorities and the mirrors, in its own words."""

import base64
import hashlib
import json
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

from forkyard.linux import SCRATCH

_TRUST_STORE = f"{SCRATCH}/authorities.jks"
_TRUST_PASSWORD = "changeit"


@dataclass
class Configuration:
    """Lent for one step. Every client gets its own, since one may start another."""

    files: dict[str, bytes] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


def configure(mirrors: Mapping[str, str], proxy: str, authorities: bytes) -> Configuration:
    """`mirrors` has a relay's URL by registry. `proxy` is empty for none, `authorities` is PEM."""
    lent = Configuration(variables={f"{name.upper()}_MIRROR": url for name, url in mirrors.items()})
    _node(lent, mirrors.get("npm"), proxy)
    _java(lent, mirrors.get("maven"), proxy, authorities)
    if url := mirrors.get("go"):
        lent.variables["GOPROXY"] = url
    if url := mirrors.get("cargo"):
        table = f'[source]\ncrates-io.replace-with = "mirror"\nmirror.registry = "sparse+{url}"\n'
        lent.files["/.cargo/config.toml"] = table.encode()
    if url := mirrors.get("rubygems"):
        lent.variables["BUNDLE_MIRROR__ALL"] = url
    if url := mirrors.get("composer"):
        repositories = {"packagist.org": {"type": "composer", "url": url}}
        config = {"repositories": repositories, "config": {"secure-http": False}}
        lent.files["/root/.composer/config.json"] = json.dumps(config).encode()
    return lent


def _node(lent: Configuration, mirror: str | None, proxy: str) -> None:
    if proxy:
        lent.variables |= {"YARN_HTTP_PROXY": proxy, "YARN_HTTPS_PROXY": proxy}
    if mirror:
        lent.variables |= {
            "npm_config_registry": mirror,
            "YARN_NPM_REGISTRY_SERVER": mirror.rstrip("/"),
            "YARN_UNSAFE_HTTP_WHITELIST": urlsplit(mirror).hostname or "",
        }


def _java(lent: Configuration, mirror: str | None, proxy: str, authorities: bytes) -> None:
    """The JVM reads none of the usual variables, and Maven not even the JVM's properties."""
    properties: dict[str, object] = {}
    proxies = mirrors = ""
    address = urlsplit(proxy if "//" in proxy else f"//{proxy}")
    host, port = address.hostname, address.port or 80
    for scheme in ("http", "https") if host else ():
        properties |= {f"{scheme}.proxyHost": host, f"{scheme}.proxyPort": port}
        proxies += _xml(
            "proxy", id=scheme, protocol=scheme, host=host, port=port, nonProxyHosts="127.0.0.1"
        )
    if mirror:
        mirrors = _xml("mirror", id="central", mirrorOf="central", url=mirror)
    if authorities:
        lent.files[_TRUST_STORE] = _key_store(authorities)
        properties["javax.net.ssl.trustStore"] = _TRUST_STORE
        properties["javax.net.ssl.trustStorePassword"] = _TRUST_PASSWORD
    settings = f"<settings><proxies>{proxies}</proxies><mirrors>{mirrors}</mirrors></settings>"
    lent.files["/root/.m2/settings.xml"] = settings.encode()
    if properties:
        lent.variables["JAVA_TOOL_OPTIONS"] = " ".join(f"-D{k}={v}" for k, v in properties.items())


def _xml(tag: str, **fields: object) -> str:
    content = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields.items())
    return f"<{tag}>{content}</{tag}>"


def _key_store(authorities: bytes) -> bytes:
    """Certificates in the JKS format, version 2, which every JVM reads."""

    def string(text: str) -> bytes:
        return struct.pack(">H", len(text)) + text.encode()

    certificates = [
        base64.b64decode(body)
        for body in re.findall(rb"BEGIN CERTIFICATE-----([^-]+)", authorities)
    ]
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for number, der in enumerate(certificates):
        store += struct.pack(">I", 2) + string(str(number)) + bytes(8)  # Kind, alias and date.
        store += string("X.509") + struct.pack(">I", len(der)) + der
    salt = _TRUST_PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite"
    return store + hashlib.sha1(salt + store, usedforsecurity=False).digest()

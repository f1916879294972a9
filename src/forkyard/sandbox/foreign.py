"""What an image is lent, where an environment of our own has it built in."""

import re
from collections.abc import Mapping

from forkyard.host import debian
from forkyard.linux import SCRATCH
from forkyard.sandbox.link import LOOPBACK_NAMES, Link
from forkyard.store.environment import Environment

_APT_OPTIONS = f"{SCRATCH}/apt.conf"
_APT_SOURCES = f"{SCRATCH}/debian.sources"


def lent(
    environment: Environment, link: Link, files: Mapping[str, bytes]
) -> tuple[dict[str, bytes], dict[str, str]]:
    """Files in place of those given, and variables. /etc/apt stays the image's own to edit."""
    files = dict(files)
    sources, options = files.pop(debian.SOURCES_FILE, b""), files.pop(debian.OPTIONS_FILE, b"")
    if not environment.base and all(mount.inside != "/etc/hosts" for mount in link.mounts):
        files.setdefault("/etc/hosts", f"{LOOPBACK_NAMES}127.0.1.1 {link.hostname}\n".encode())
    if link.own_namespace and not link.variables:
        return files, {}
    files[_APT_OPTIONS] = options + b'APT::Sandbox::User "root";\n'
    addresses = re.findall(r"(?m)^URIs: (.*)", sources.decode())
    if environment.base and not all(map(debian.is_official, addresses)):
        files[_APT_SOURCES] = sources
        files[_APT_OPTIONS] += f'Dir::Etc::SourceList "{_APT_SOURCES}";\n'.encode()
    return files, {"APT_CONFIG": _APT_OPTIONS}

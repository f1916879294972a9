"""The base: a minimal Debian 12 that every environment stands on."""

import errno
import io
import tarfile
import tempfile
from pathlib import Path

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.host import debian
from forkyard.host.downloads import Refused
from forkyard.images import base_origin, bootstrap, dpkg, registry
from forkyard.images.base_origin import FromImage, FromMirror
from forkyard.images.failure import StepFailed
from forkyard.linux import SCRATCH
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

_VARIABLES = {"PATH": dpkg.PATH, "HOME": "/root", "LANG": "C.UTF-8"}
_FOLDERS = {"proc": 0o555, "sys": 0o555, "dev": 0o755, "tmp": 0o1777, "root": 0o700}
_DAEMON_POLICY = "/usr/sbin/policy-rc.d"
_FILES = {
    "/etc/hostname": "sandbox\n",
    "/etc/hosts": "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 sandbox\n",
    "/etc/resolv.conf": "",
    # Status 101 tells a package not to start its daemon.
    _DAEMON_POLICY: "#!/bin/sh\nexit 101\n",
    # With one mapped id there is no _apt user to switch to.
    "/etc/apt/apt.conf.d/80forkyard": (
        'APT::Sandbox::User "root";\nAcquire::Languages "none";\n'
        'Dir::Cache::pkgcache "";\nDir::Cache::srcpkgcache "";\n'
    ),
    # Folders stay, since some packages put links in them; licences stay, as they require.
    "/etc/dpkg/dpkg.cfg.d/forkyard": (
        "force-unsafe-io\n"
        "path-exclude /usr/share/doc/*\npath-include /usr/share/doc/*/copyright\n"
        "path-exclude /usr/share/man/*\npath-include /usr/share/man/man[1-9]\n"
        "path-exclude /usr/share/info/*\npath-exclude /usr/share/locale/*/LC_MESSAGES/*\n"
    ),
    # The host's options are mounted over this while the network is on.
    debian.OPTIONS_FILE: "",
}
_FINISH = f"""
mkdir -p /usr/share/doc /usr/share/man /usr/share/info /usr/share/locale
find /usr/share/doc -type f ! -name copyright -delete
find /usr/share/man /usr/share/info /usr/share/locale ! -type d ! -name locale.alias -delete
for section in 1 2 3 4 5 6 7 8; do mkdir -p /usr/share/man/man$section; done
touch {debian.SOURCES_FILE}
"""
_PACKED = f"{SCRATCH}/root.tar"
# Root owns everything, so that the base works whichever ids a sandbox has.
_PACK = f"tar --create --file {_PACKED} --one-file-system --owner=0 --group=0 --mode=g-s ."
_NO_SOURCES = "# The host's Debian mirror is mounted here while the network is on.\n"


def make_base(store: Store, workspace: Workspace) -> Environment:
    """Make the base from a mirror or from the official image, as one layer in the workspace."""
    origin = base_origin.choose(store.settings)
    with tempfile.TemporaryDirectory(dir=workspace.path) as scratch:
        try:
            if isinstance(origin, FromMirror):
                return _from_mirror(store, workspace, origin, Path(scratch))
            return _from_image(store, workspace, origin, Path(scratch))
        except StepFailed as failure:
            raise HostError(failure.cause, "Run `forkyard doctor`.") from failure


def _from_mirror(
    store: Store, workspace: Workspace, origin: FromMirror, scratch: Path
) -> Environment:
    progress.step("Making the base, once: downloading Debian 12 from the mirror")
    try:
        tars = bootstrap.fetch(origin.mirror, origin.verifier, base_origin.architecture(), scratch)
    except Refused as error:
        # A private mirror may carry only the release that its hosts run.
        if origin.asked_for or error.status != 404:
            raise
        image = FromImage(store.settings.base_image, error.cause)
        return _from_image(store, workspace, image, scratch)
    progress.step("Making the base, once: installing Debian 12")
    additions = _FILES | {debian.SOURCES_FILE: _public_sources(origin.mirror)}
    layer = workspace.unpack([*tars, _write_tar(additions, scratch)])
    debs = Mount(scratch, bootstrap.PACKAGES, read_only=True)
    with Sandbox(store, Environment(layers=(layer,)), Options(mounts=[debs])) as sandbox:
        script = ["sh", "-ec", bootstrap.INSTALL]
        dpkg.run(sandbox, "Installing Debian", script, store.settings.step_timeout)
        return _finish(store, workspace, sandbox, scratch)


def _from_image(
    store: Store, workspace: Workspace, origin: FromImage, scratch: Path
) -> Environment:
    if origin.obstacle:
        progress.warn(f"{origin.obstacle} The base comes from an image instead.")
    progress.step("Making the base, once: pulling the Debian 12 image")
    tars = registry.pull(origin.name, base_origin.architecture(), scratch)
    progress.detail("Unpacking the image")
    try:
        layer = workspace.unpack([*tars, _write_tar(_FILES, scratch)])
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Name an image whose layers are tar files, plain or compressed with gzip."
        raise HostError(f"Can't unpack {origin.name}.", remedy) from error
    with Sandbox(store, Environment(layers=(layer,))) as sandbox:
        if not _is_debian_12(sandbox):
            raise InputError(f"{origin.name} is not Debian 12.", "Correct the base_image setting.")
        return _finish(store, workspace, sandbox, scratch)


def _finish(store: Store, workspace: Workspace, sandbox: Sandbox, scratch: Path) -> Environment:
    timeout = store.settings.step_timeout
    dpkg.run(sandbox, "Finishing the base", ["sh", "-ec", _FINISH], timeout)
    dpkg.tidy(sandbox, timeout)
    packages = tuple(sorted(dpkg.installed(sandbox)))
    progress.detail("Saving the base")
    dpkg.run(sandbox, "Saving the base", _PACK.split(), timeout)
    (scratch / "root.tar").write_bytes(sandbox.read(_PACKED))
    layer = workspace.unpack([scratch / "root.tar"])
    return Environment(layers=(layer,), variables=dict(_VARIABLES), packages=packages)


def _is_debian_12(sandbox: Sandbox) -> bool:
    try:
        return f"VERSION_CODENAME={debian.CODENAME}".encode() in sandbox.read("/etc/os-release")
    except FileNotFoundError:
        return False


def _public_sources(mirror: debian.Mirror) -> str:
    public = all(debian.is_official(archive.url) for archive in mirror.archives)
    return debian.sources_text(mirror.archives) if public else _NO_SOURCES


def _write_tar(files: dict[str, str], folder: Path) -> Path:
    path = folder / "additions.tar"
    with tarfile.open(path, "w") as tar:
        for name, mode in _FOLDERS.items():
            member = tarfile.TarInfo(name)
            member.type, member.mode = tarfile.DIRTYPE, mode
            tar.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name.removeprefix("/"))
            member.size, member.mode = len(content), 0o755 if name == _DAEMON_POLICY else 0o644
            tar.addfile(member, io.BytesIO(content.encode()))
    return path

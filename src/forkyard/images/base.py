"""The base: a minimal Debian 12 that every environment stands on."""

import errno
import io
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.host import debian
from forkyard.host.downloads import Refused
from forkyard.images import base_origin, bootstrap, dpkg
from forkyard.images.base_origin import FromImage, FromMirror
from forkyard.images.failure import StepFailed
from forkyard.linux import SCRATCH
from forkyard.oci import registry
from forkyard.oci.documents import Platform
from forkyard.oci.references import Reference
from forkyard.recipes.recipe import Package
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.cache import Made
from forkyard.store.environment import Environment, Product
from forkyard.store.store import Store
from forkyard.store.workspace import Workspace

IMAGE = "image"
"""The kind of the package that stands for the image which a base was made of."""

_IMAGE_REMEDY = (
    "Check the network and FORKYARD_BASE_IMAGE, or name a mirror in FORKYARD_DEBIAN_MIRROR."
)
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
                return base_of(*_from_mirror(workspace, origin, Path(scratch)))
            return base_of(*from_image(workspace, origin, Path(scratch)))
        except StepFailed as failure:
            raise HostError(failure.cause, "Run `forkyard doctor`.") from failure


def base_of(layer: str, packages: Sequence[Package]) -> Environment:
    """The base whose files are in a layer."""
    products = (Product(layer, tuple(packages)),)
    return Environment(layers=(layer,), variables=dict(_VARIABLES), products=products)


def from_packages(workspace: Workspace, folder: Path, sources: str) -> Made:
    """Install each NAME.deb of a folder. `sources` is the text of apt's file."""
    store = workspace.store
    additions = _write_tar(_FILES | {debian.SOURCES_FILE: sources or _NO_SOURCES}, folder)
    layer = workspace.unpack([*bootstrap.tars(base_origin.architecture(), folder), additions])
    debs = Mount(folder, bootstrap.PACKAGES, read_only=True)
    with Sandbox(store, Environment(layers=(layer,)), Options(mounts=[debs])) as sandbox:
        script = ["sh", "-ec", bootstrap.INSTALL]
        dpkg.run(sandbox, "Installing Debian", script, store.settings.step_timeout)
        return _finish(workspace, sandbox, folder)


def from_image(workspace: Workspace, origin: FromImage, scratch: Path) -> Made:
    """Its packages include the image itself, with its digest."""
    if origin.obstacle:
        progress.warn(f"{origin.obstacle} The base comes from an image instead.")
    progress.step("Making the base, once: pulling the Debian 12 image")
    reference = Reference.parse(origin.name)
    digest, tars = _pull(reference, scratch)
    progress.detail("Unpacking the image")
    try:
        layer = workspace.unpack([*tars, _write_tar(_FILES, scratch)])
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Name an image whose layers are tar files, plain or compressed with gzip."
        raise HostError(f"Can't unpack {origin.name}.", remedy) from error
    with Sandbox(workspace.store, Environment(layers=(layer,))) as sandbox:
        if not _is_debian_12(sandbox):
            raise InputError(f"{origin.name} is not Debian 12.", "Correct the base_image setting.")
        layer, packages = _finish(workspace, sandbox, scratch)
    return layer, [*packages, Package(IMAGE, "debian", "12", digest)]


def _pull(reference: Reference, folder: Path) -> tuple[str, list[Path]]:
    try:
        with registry.connected(reference) as repository:
            image = repository.image(Platform.native())
            return image.digest, repository.download(image.layers, folder)
    except (InputError, HostError) as error:
        raise HostError(error.cause, _IMAGE_REMEDY) from error


def _from_mirror(workspace: Workspace, origin: FromMirror, scratch: Path) -> Made:
    progress.step("Making the base, once: downloading Debian 12 from the mirror")
    try:
        files = bootstrap.fetch(origin.mirror, origin.verifier, base_origin.architecture(), scratch)
    except Refused as error:
        # A private mirror may carry only the release that its hosts run.
        if origin.asked_for or error.status != 404:
            raise
        image = FromImage(workspace.store.settings.base_image, error.cause)
        return from_image(workspace, image, scratch)
    progress.step("Making the base, once: installing Debian 12")
    layer, packages = from_packages(workspace, scratch, public_sources(origin.mirror.archives))
    return layer, dpkg.pinned(packages, files)


def _finish(workspace: Workspace, sandbox: Sandbox, scratch: Path) -> Made:
    timeout = workspace.store.settings.step_timeout
    dpkg.run(sandbox, "Finishing the base", ["sh", "-ec", _FINISH], timeout)
    dpkg.tidy(sandbox, timeout)
    packages = sorted(dpkg.installed(sandbox))
    progress.detail("Saving the base")
    dpkg.run(sandbox, "Saving the base", _PACK.split(), timeout)
    (scratch / "root.tar").write_bytes(sandbox.read(_PACKED))
    return workspace.unpack([scratch / "root.tar"]), packages


def _is_debian_12(sandbox: Sandbox) -> bool:
    try:
        return f"VERSION_CODENAME={debian.CODENAME}".encode() in sandbox.read("/etc/os-release")
    except FileNotFoundError:
        return False


def public_sources(archives: tuple[debian.Archive, ...]) -> str:
    """The text of apt's file, or none if an address may be a secret."""
    is_public = all(debian.is_official(archive.url) for archive in archives)
    return debian.sources_text(archives) if is_public else ""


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

"""Makes a minimal Debian from a mirror's packages, with no privileges and no dpkg on the host."""

import tarfile
from pathlib import Path

from debian.arfile import ArFile

from forkyard.host.debian import Mirror
from forkyard.images import sizes
from forkyard.images.debian_archive import Catalogue
from forkyard.images.dpkg import File
from forkyard.images.signatures import Verifier

PACKAGES = "/dev/forkyard/debs"
"""Where INSTALL expects the downloaded packages."""

# The tools that maintainer scripts use are in place but not yet known to dpkg, and they depend on
# each other in cycles. base-passwd leads because the other packages' files have owners.
INSTALL = f"""
touch /var/lib/dpkg/status
ln -s mawk /usr/bin/awk
dpkg --force-depends --install {PACKAGES}/base-passwd.deb
dpkg --force-depends --unpack {PACKAGES}/*.deb
rm /usr/bin/awk
dpkg --force-depends --configure mawk
dpkg --configure --pending
apt-get check
"""

# Naming usr-is-merged spares us its alternative, usrmerge, which needs all of Perl.
_BESIDE_ESSENTIAL = ("mawk", "usr-is-merged")
_WANTED = ("apt", "ca-certificates", "tzdata")
_MERGED = {"amd64": ("bin", "sbin", "lib", "lib64"), "arm64": ("bin", "sbin", "lib")}


def fetch(mirror: Mirror, verifier: Verifier, architecture: str, folder: Path) -> dict[str, File]:
    """Download the packages into a folder, each as NAME.deb."""
    catalogue = Catalogue(mirror, verifier, architecture, folder)
    essential = catalogue.closure([*catalogue.essential(), *_BESIDE_ESSENTIAL])
    debs = catalogue.closure([*essential, *_WANTED])
    files = {
        name: File(deb.fields["Filename"], int(deb.fields["Size"]), deb.fields["SHA256"])
        for name, deb in debs.items()
    }
    sizes.announce("Debian", {name: file.size for name, file in files.items()})
    catalogue.download(debs, folder)
    return files


def tars(architecture: str, folder: Path) -> list[Path]:
    """The files of the packages in a folder, which are enough to run INSTALL."""
    skeleton = _merged_usr(_MERGED[architecture], folder / "skeleton.tar")
    return [skeleton, *map(_files_of, sorted(folder.glob("*.deb")))]


def _merged_usr(names: tuple[str, ...], path: Path) -> Path:
    with tarfile.open(path, "w") as tar:
        for name in names:
            folder, link = tarfile.TarInfo(f"usr/{name}"), tarfile.TarInfo(name)
            folder.type, folder.mode = tarfile.DIRTYPE, 0o755
            link.type, link.linkname = tarfile.SYMTYPE, folder.name
            tar.addfile(folder)
            tar.addfile(link)
    return path


def _files_of(deb: Path) -> Path:
    path = deb.with_suffix(".data")
    with deb.open("rb") as file:
        members = ArFile(fileobj=file).getmembers()
        path.write_bytes(next(m for m in members if m.name.startswith("data.tar")).read())
    return path

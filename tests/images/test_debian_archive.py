"""Against a tiny archive, signed with a key made here and served on loopback."""

import hashlib
import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from web import files_of, serving

from forkyard.errors import HostError
from forkyard.host.debian import Archive, Mirror
from forkyard.images.debian_archive import Catalogue
from forkyard.images.signatures import Verifier

pytestmark = pytest.mark.skipif(not shutil.which("gpg"), reason="needs gpg")

INDEX = "main/binary-amd64/Packages.xz"
PACKAGES = {
    "shell 1": "Essential: yes\nPre-Depends: libc (>= 1), awk\nDepends: absent | small:any | big",
    "libc 1.9": "Section: libs",
    "libc 1.10": "Section: libs",
    "mawk 1": "Provides: awk (= 1)",
    "small 1": "Depends: shell",
    "big 1": "Section: misc",
}


@pytest.fixture(scope="module")
def gpg():
    # pytest's folders can be too long a path for the agent's socket.
    with tempfile.TemporaryDirectory() as home:

        def run(*arguments, stdin=b""):
            command = ["gpg", "--homedir", home, "--batch", "--passphrase", "", *arguments]
            return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

        for name in ("trusted", "stranger"):
            run("--quick-generate-key", name, "ed25519", "sign", "never")
        yield run
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)


@pytest.fixture
def publish(tmp_path, gpg):
    def publish(header="Codename: bookworm", signers=("trusted",)):
        index = lzma.compress("\n".join(map(paragraph, PACKAGES)).encode())
        write(f"dists/bookworm/{INDEX}", index)
        release = f"{header}\nSHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} {INDEX}\n"
        users = [f"--local-user={name}" for name in signers]
        return write("dists/bookworm/InRelease", gpg(*users, "--clearsign", stdin=release.encode()))

    def paragraph(package):
        name, version = package.split()
        write(f"pool/{name}_{version}.deb", package.encode())
        return (
            f"Package: {name}\nVersion: {version}\n{PACKAGES[package]}\n"
            f"Filename: pool/{name}_{version}.deb\nSize: {len(package)}\n"
            f"SHA256: {hashlib.sha256(package.encode()).hexdigest()}\n"
        )

    def write(name, content):
        path = tmp_path / "mirror" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return publish


@pytest.fixture(params=["gpgv", "sqv"])
def read(request, tmp_path, gpg):
    program = shutil.which(request.param) or pytest.skip(f"needs {request.param}")
    keyring = tmp_path / "keyring.asc"
    keyring.write_bytes(gpg("--export", "--armor", "trusted"))
    with serving(files_of(tmp_path / "mirror")) as url:
        yield lambda options=None: Catalogue(
            Mirror((Archive(url, ("bookworm",)),), options or {}),
            Verifier(Path(program), keyring),
            "amd64",
            tmp_path,
        )


def test_downloads_the_newest_of_what_is_needed(publish, read, tmp_path):
    publish(signers=("stranger", "trusted"))
    catalogue = read()
    catalogue.download(catalogue.closure([*catalogue.essential(), "mawk"]), tmp_path)
    fetched = {path.read_text() for path in tmp_path.glob("*.deb")}
    assert fetched == {"shell 1", "libc 1.10", "mawk 1", "small 1"}


def test_a_strangers_signature(publish, read):
    publish(signers=("stranger",))
    with pytest.raises(HostError, match="no valid signature"):
        read()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("SHA256:\n", "Label: Changed\nSHA256:\n"),
        lambda text: "Codename: bookworm\n\n" + text,
        lambda text: text + "\nCodename: bookworm\n",
        lambda text: text[:-60],
        lambda text: "<html>Please log in</html>",
    ],
)
def test_a_changed_release(publish, read, change):
    release = publish()
    release.write_text(change(release.read_text()))
    with pytest.raises(HostError, match="no valid signature"):
        read()


def test_another_release(publish, read):
    publish("Codename: buster")
    with pytest.raises(HostError, match="describes buster, not bookworm"):
        read()


def test_an_expired_release_passes_only_if_the_hosts_apt_allows_it(publish, read):
    publish("Codename: bookworm\nValid-Until: Sat, 01 Jan 2000 00:00:00 UTC")
    with pytest.raises(HostError, match="expired"):
        read()
    assert read({"acquire::check-valid-until": "false"}).essential() == ["shell"]


@pytest.mark.parametrize("name", [f"dists/bookworm/{INDEX}", "pool/big_1.deb"])
def test_a_changed_file(publish, read, tmp_path, name):
    publish()
    path = tmp_path / "mirror" / name
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(HostError, match="published hash"):
        catalogue = read()
        catalogue.download(catalogue.closure(["big"]), tmp_path)

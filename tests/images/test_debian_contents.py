"""Against the real mirror, and against a tiny one that the base is made to trust."""

import gzip
import hashlib
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from python_projects import write
from web import files_of, serving

import forkyard
from forkyard import progress
from forkyard.host import debian
from forkyard.images.base_origin import architecture
from forkyard.images.debian_contents import files_named
from forkyard.store.store import Store

CONTENTS = f"main/Contents-{architecture()}.gz"
FILES = """\
usr/bin/tool    utils/rare,utils/usual,utils/huge,python/script
usr/share/doc/tool    utils/rare
"""
PACKAGES = {
    "rare": "Installed-Size: 1",
    "usual": "Installed-Size: 2",
    "script": "Installed-Size: 1\nDepends: usual (>= 1) | rare",
    "huge": "Installed-Size: 1\nDepends: data",
    "data": "Installed-Size: 9000000",
}
ANSWER = [("/usr/bin/tool", "usual"), ("/usr/bin/tool", "rare")]


def test_the_real_mirror(store):
    assert files_named(store, "jq") == [("/usr/bin/jq", "jq")]
    assert {package for _, package in files_named(store, "libmagic.so")} == {
        "libmagic1",
        "libmagic-dev",
    }
    assert files_named(store, "%' OR ''='") == []


@pytest.fixture(scope="module")
def signed():
    """The files of a mirror, and the key that signed them."""
    if not shutil.which("gpg"):
        pytest.skip("needs gpg")
    packages = "".join(
        f"Package: {name}\nVersion: 1\nArchitecture: all\n{rest}\n\n"
        for name, rest in PACKAGES.items()
    )
    plain = {CONTENTS[:-3]: FILES, f"main/binary-{architecture()}/Packages": packages}
    files = {f"{name}.gz": gzip.compress(text.encode()) for name, text in plain.items()}
    listed = files | {name: text.encode() for name, text in plain.items()}
    release = "Codename: bookworm\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n" + "".join(
        f" {hashlib.sha256(data).hexdigest()} {len(data)} {name}\n" for name, data in listed.items()
    )
    with tempfile.TemporaryDirectory() as home:

        def gpg(*arguments, stdin=b""):
            command = ["gpg", "--homedir", home, "--batch", "--passphrase", "", *arguments]
            return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

        gpg("--quick-generate-key", "mirror", "ed25519", "sign", "never")
        files["InRelease"], key = gpg("--clearsign", stdin=release.encode()), gpg("--export")
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)
    return files, key


@pytest.fixture
def suite(signed, tmp_path):
    return write(tmp_path / "mirror/dists/bookworm", signed[0])


@pytest.fixture
def small(own_store, signed, suite, tmp_path, monkeypatch):
    """A store without an index, whose base trusts the tiny mirror."""
    monkeypatch.setattr("forkyard.images.debian_contents._failed_at", {})
    own_store.delete(own_store.cache("debian"))
    original = own_store.index.find("base").environment
    with forkyard.Sandbox("base") as box:
        box.write(debian.KEYRING, signed[1])
        box.snapshot("trusting")
    own_store.index.tag("base", own_store.index.find("trusting").environment)
    with serving(files_of(tmp_path / "mirror")) as url:
        yield Store(replace(own_store.settings, debian_mirror=url))
    own_store.index.tag("base", original)


def heard(level, action):
    said = []
    with progress.listening(lambda at, message: at == level and said.append(message)):
        return action(), said


def test_it_is_made_once_and_again_if_damaged(small):
    with ThreadPoolExecutor(3) as pool:
        answers, steps = heard(
            progress.STEP, lambda: list(pool.map(files_named, [small] * 3, ["tool"] * 3))
        )
    assert answers == [ANSWER] * 3
    assert sum(step.startswith("Indexing") for step in steps) == 1
    (index,) = small.cache("debian").iterdir()
    index.write_bytes(b"rubbish" * 1000)
    assert files_named(small, "tool") == ANSWER


@pytest.mark.parametrize(
    "spoil",
    [
        lambda suite: (suite / CONTENTS).unlink(),
        lambda suite: write(
            suite, {CONTENTS: gzip.compress(FILES.replace("rare", "evil").encode())}
        ),
        lambda suite: write(
            suite, {"InRelease": (suite / "InRelease").read_bytes().replace(b"2000", b"2001")}
        ),
    ],
    ids=["absent", "changed", "unsigned"],
)
def test_a_bad_mirror_gives_one_warning_and_no_answers(small, suite, spoil):
    spoil(suite)
    answers, warnings = heard(
        progress.WARNING, lambda: [files_named(small, "tool") for _ in range(2)]
    )
    assert answers == [[], []]
    assert len(warnings) == 1
    assert "--apt" in warnings[0]

import base64
import hashlib
import io
import json
import tarfile

import pytest
from projects import build, packages
from web import serving

import forkyard

SECRET = "s3cret-word"
PROJECT = {
    "package.json": json.dumps(
        {
            "dependencies": {"tiny": "1"},
            "scripts": {"test": "node --test", "prepare": "env >seen; cat ~/.npmrc >>seen; true"},
        }
    ),
    "a.test.js": "require('node:test').test('it', () => require('tiny'));",
}


def tarball():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {
            "package.json": '{"name": "tiny", "version": "1.0.0"}',
            "index.js": "",
        }.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def registry():
    """A private npm registry under /npm. It yields its address and the paths asked of it."""
    content, asked = tarball(), []

    def answer(request):
        asked.append(request.path)
        if (
            request.headers["Authorization"]
            != f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"
        ):
            return 401, {}, b""
        if request.path.endswith(".tgz"):
            return 200, {}, content
        dist = {"tarball": f"{address}/npm/tiny.tgz", "shasum": hashlib.sha1(content).hexdigest()}
        versions = {"1.0.0": {"name": "tiny", "version": "1.0.0", "dist": dist}}
        document = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        return 200, {"Content-Type": "application/json"}, json.dumps(document).encode()

    with serving(answer) as address:
        yield address, asked


@pytest.mark.parametrize("network", ["proxy", "host"])
def test_a_private_mirror_is_used_and_stays_unknown(
    store, tmp_path, registry, monkeypatch, network
):
    address, _ = registry
    monkeypatch.setenv("FORKYARD_BUILD_NETWORK", network)
    monkeypatch.setenv("FORKYARD_NPM_MIRROR", f"{address.replace('//', f'//me:{SECRET}@')}/npm")
    built = build(tmp_path, PROJECT)
    assert (built.verdict, packages(built, "npm")) == ("verified", {"tiny": "1.0.0"})
    with forkyard.Sandbox(built.name) as box:
        assert b"npm_config_registry" in box.read("seen")
        found = box.run(["grep", "-rlF", "-e", SECRET, "-e", address, "/testbed", "/root", "/tmp"])
        assert (found.stdout, box.run("git status --short").stdout) == ("", "")


def test_the_login_reaches_nothing_outside_the_mirror(store, tmp_path, registry, monkeypatch):
    address, asked = registry
    monkeypatch.setenv("FORKYARD_NPM_MIRROR", f"{address.replace('//', f'//me:{SECRET}@')}/npm")
    fetch = "for p in tiny ../admin %2e%2e/admin; do git ls-remote $NPM_MIRROR$p; done; true"
    built = build(tmp_path, {"package.json": json.dumps({"scripts": {"prepare": fetch}})})
    assert built.verdict == "built" and asked and all(p.startswith("/npm/") for p in asked)
    assert not [path for path in asked if "%2e" in path or ".." in path]

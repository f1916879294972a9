import base64
import json
import os
import shutil

import oci_registry
import pytest
from commandline import cli, refusal
from dockerfiles import build, environment
from images_on_disk import layer, layout, member
from oci_registry import DOCKER, OCI, digest_of
from web import files_of, serving

import forkyard
from forkyard.errors import HostError, InputError
from forkyard.oci.documents import Platform
from forkyard.oci.references import Reference
from forkyard.oci.registry import connected

DIGEST = digest_of(b"")


def pull(name, architecture, folder):
    with connected(Reference.parse(name)) as repository:
        return repository.download(repository.image(Platform("linux", architecture)).layers, folder)


@pytest.fixture(autouse=True)
def logins(tmp_path, monkeypatch):
    """Writes Docker's credential file. The user's own is out of sight."""
    for name in ("REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return lambda **table: (tmp_path / "config.json").write_text(json.dumps(table))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not shutil.which("docker-registry"):
        pytest.skip("needs docker-registry")
    with oci_registry.running(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def pulled(registry, tmp_path):
    def pulled(name, architecture="amd64"):
        paths = pull(f"{registry.address}/{name}", architecture, tmp_path)
        return [path.read_bytes() for path in paths]

    return pulled


@pytest.mark.parametrize(
    ("name", "url", "version"),
    [
        ("debian", "https://registry-1.docker.io/v2/library/debian", "latest"),
        ("debian:12", "https://registry-1.docker.io/v2/library/debian", "12"),
        ("docker.io/some/image:a.b", "https://registry-1.docker.io/v2/some/image", "a.b"),
        (f"r.example:5000/a/b:12@{DIGEST}", "https://r.example:5000/v2/a/b", DIGEST),
        ("localhost/a", "http://localhost/v2/a", "latest"),
        ("[::1]:5000/a", "http://[::1]:5000/v2/a", "latest"),
        ("127.0.0.1.example/a", "https://127.0.0.1.example/v2/a", "latest"),
    ],
)
def test_names(name, url, version):
    reference = Reference.parse(name)
    assert (reference.url, reference.version) == (url, version)


@pytest.mark.parametrize("name", ["", "Debian", "http://a/b", "me:pw@r.example/a", "a/../b", "a@1"])
def test_bad_names(name):
    with pytest.raises(InputError):
        Reference.parse(name)


@pytest.mark.parametrize("types", [OCI, DOCKER])
def test_pulls_this_platforms_layers_in_order(registry, pulled, types):
    layers = [b"lower", b"upper", b"lower"]
    digest = registry.push("a/b", {"arm64": [b"arm"], "amd64": layers}, types)
    assert pulled("a/b") == pulled(f"a/b@{digest}") == pulled("a/b:amd64") == layers
    assert pulled("a/b", "arm64") == [b"arm"]


@pytest.mark.parametrize("name", ["foreign", "foreign:s390x"])
def test_an_image_for_another_platform(registry, pulled, name):
    registry.push("foreign", {"s390x": [b"layer"]})
    with pytest.raises(InputError, match="no image for linux/amd64, only for linux/s390x"):
        pulled(name)


def test_an_unknown_image(pulled):
    with pytest.raises(InputError, match="404"):
        pulled("absent")


def test_a_changed_layer(registry, pulled):
    registry.push("changed", {"amd64": [b"as pushed"]})
    registry.stored(digest_of(b"as pushed")).write_bytes(b"as pulled")
    with pytest.raises(HostError, match="published hash"):
        pulled("changed")


def test_a_changed_manifest(registry, pulled):
    digest = registry.push("pinned", {"amd64": [b"pinned"]})
    registry.stored(digest).write_bytes(registry.stored(digest).read_bytes() + b" ")
    with pytest.raises(HostError, match="match its digest"):
        pulled(f"pinned@{digest}")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {}, b"<html>"), "is not an image"),
        ((200, {}, b'{"layers": [{"digest": "sha256:../x", "size": 1}]}'), "is not an image"),
        ((401, {"WWW-Authenticate": 'Basic realm="private"'}, b""), "401"),
        ((401, {"WWW-Authenticate": 'Bearer service="s"'}, b""), "no https token service"),
    ],
)
def test_a_server_that_is_no_public_registry(tmp_path, answer, message):
    with serving(lambda _: answer) as url, pytest.raises(forkyard.ForkyardError, match=message):
        pull(f"{url.removeprefix('http://')}/image", "amd64", tmp_path)


@pytest.fixture
def small(store, tmp_path, name):
    content = layer(member("unique", os.urandom(8)))
    return forkyard.import_image(layout(tmp_path / "small", content, Cmd=["/x"]), name=name)


def test_a_private_repository_takes_a_login(registry, logins, small, tmp_path):
    image = f"{registry.address}/private/{small}:v1"
    assert "docker login" in refusal(cli("push", small, image))
    logins(
        auths={f"http://{registry.address}/v2/": {"auth": base64.b64encode(b"me:pa:55").decode()}}
    )
    digest = cli("push", small, image).stdout.strip()
    assert cli("push", small, image).stdout.strip() == digest
    assert cli("import", f"{image}@{digest}", "--name", "pulled").returncode == 0
    assert environment("pulled").digest == environment(small).digest
    logins(auths={registry.address: {"username": "me", "password": "wr0ng"}})
    assert "wr0ng" not in refusal(cli("import", image))


def test_a_credential_helper(registry, logins, small, tmp_path, monkeypatch):
    helper = tmp_path / "docker-credential-mine"
    answer = json.dumps({"Username": "me", "Secret": "pa:55"})
    helper.write_text(f"#!/bin/sh\ngrep -qx {registry.address} && echo '{answer}'")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    logins(credHelpers={registry.address: "mine"})
    assert cli("push", small, f"{registry.address}/private/helped").returncode == 0


def test_from_pulls_once(registry, small, tmp_path):
    image = f"{registry.address}/{small}"
    digest = cli("push", small, image).stdout.strip()
    first = environment(build(tmp_path, f"FROM {image}"))
    assert (first.layers, first.image.command) == (environment(small).layers, ("/x",))
    registry.stored(digest).unlink()
    assert environment(build(tmp_path, f"FROM {image}")).digest == first.digest


def test_it_waits_when_told_to_and_answers_a_plain_challenge(store, tmp_path, logins, name):
    folder = layout(tmp_path / "image", layer(member("unique", os.urandom(8))))
    top, asked = json.loads((folder / "index.json").read_text())["manifests"][0]["digest"], set()

    def answer(request):
        if request.headers["Authorization"] != "Basic bWU6cHc=":
            return 401, {"WWW-Authenticate": 'Basic realm="r"'}, b""
        if request.path not in asked:
            asked.add(request.path)
            return 429, {"Retry-After": "0"}, b""
        wanted = request.path.rpartition("/")[2].replace("latest", top)
        request.path = f"blobs/{wanted.replace(':', '/')}"
        return files_of(folder)(request)

    with serving(answer) as url:
        logins(auths={url: {"auth": "bWU6cHc="}})
        forkyard.import_image(f"{url.removeprefix('http://')}/a", name=name)
    assert len(asked) == 3
    assert os.listdir(store.layers / environment(name).layers[0]) == ["unique"]

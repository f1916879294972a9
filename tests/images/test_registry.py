import shutil

import oci_registry
import pytest
from oci_registry import DOCKER, OCI, digest_of
from web import serving

from forkyard.errors import HostError, InputError
from forkyard.images.registry import Reference, pull

DIGEST = digest_of(b"")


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
    with pytest.raises(HostError, match="no image for linux/amd64"):
        pulled(name)


def test_an_unknown_image(pulled):
    with pytest.raises(HostError, match="404"):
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
        ((200, {}, b"<html>"), "doesn't answer as a registry"),
        ((200, {}, b'{"layers": [{"digest": "sha256:../x", "size": 1}]}'), "as a registry"),
        ((401, {"WWW-Authenticate": 'Basic realm="private"'}, b""), "401"),
        ((401, {"WWW-Authenticate": 'Bearer service="s"'}, b""), "no https token service"),
    ],
)
def test_a_server_that_is_no_public_registry(tmp_path, answer, message):
    with serving(lambda _: answer) as url, pytest.raises(HostError, match=message):
        pull(f"{url.removeprefix('http://')}/image", "amd64", tmp_path)

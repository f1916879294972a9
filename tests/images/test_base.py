import base64
import io
import shutil
import tarfile

import msgspec
import oci_registry
import pytest
from web import new_identity, serving

from forkyard.errors import HostError, InputError
from forkyard.host.downloads import Client, Refused
from forkyard.host.settings import Settings
from forkyard.images import apt, base_origin
from forkyard.images.base import make_base
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.store import Store

pytestmark = pytest.mark.slow

SOUND = """set -ex
test -z "$(dpkg --audit)"
test -L /bin; test "$HOME $LANG" = "/root C.UTF-8"
test "$(stat -c %a /tmp /root)" = "1777\n700"
getent hosts localhost; getent hosts "$(hostname)"
test -f /etc/resolv.conf; test ! -s /etc/resolv.conf
apt-config dump | grep 'Sandbox::User "root"'
/usr/sbin/policy-rc.d || test $? = 101
test -z "$(find /usr/share/man /var/lib/apt/lists /var/log/apt ! -type d)"
test ! -e /var/log/dpkg.log; test -f /usr/share/doc/bash/copyright
du -sx /
"""


def changed(store, **settings):
    return Store(msgspec.structs.replace(store.settings, **settings))


def run(store, environment, script):
    with Sandbox(store, environment) as sandbox:
        return sandbox.run(["bash", "-c", script])


def assert_sound(store, environment):
    result = run(store, environment, SOUND)
    assert result.exit_code == 0, result.stderr
    assert len(environment.layers) == 1
    assert {"apt", "bash", "libc6"} <= {package.name for package in environment.packages}


def tar_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.fixture
def registry(tmp_path):
    if not shutil.which("docker-registry"):
        pytest.skip("needs docker-registry")
    with oci_registry.running(tmp_path) as registry:
        yield registry


@pytest.fixture
def host_names(tmp_path, monkeypatch):
    """Makes the host's apt name a mirror, or none."""
    monkeypatch.delenv("FORKYARD_DEBIAN_MIRROR", raising=False)

    def host_names(url):
        (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}";')
        (tmp_path / "sources.list").write_text(f"deb {url}/debian trixie main" if url else "")
        monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))

    return host_names


@pytest.fixture
def mirror(store):
    origin = base_origin.choose(store.settings)
    return origin.mirror if isinstance(origin, base_origin.FromMirror) else pytest.skip("no mirror")


def test_the_base_is_sound(store, base):
    assert_sound(store, base)


def test_from_a_private_mirror_with_one_id(empty_store, mirror, tmp_path, monkeypatch):
    upstream = mirror.archives[0]
    client = Client("", login=upstream.login, proxy=mirror.proxy(upstream.url))

    def relay(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'me:pa55%@').decode()}":
            return 401, {}, b""
        try:
            return 200, {}, client.get(upstream.url + request.path.removeprefix("/in-h0use"))
        except Refused as error:
            return error.status, {}, b""

    identity = new_identity(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(identity[0]))
    with client, serving(relay, identity) as url:
        private = url.replace("//", "//me:pa55%25%40@") + "/in-h0use"
        store = changed(empty_store, debian_mirror=private, ids="single")
        with store.workspace() as workspace:
            base = make_base(store, workspace)
            assert_sound(store, base)
            layer, _ = apt.install(store, workspace, base, ["ed"])
            both = msgspec.structs.replace(base, layers=(*base.layers, layer))
            search = "grep -r -e in-h0use -e pa55 /etc /var /root; find /var -name '*in-h0use*'"
            assert run(store, both, f"{search}; command -v ed").stdout == "/usr/bin/ed\n"


def test_from_an_image(store, base, empty_store, registry):
    with Sandbox(store, base) as sandbox:
        unfinished = "--exclude=*forkyard* --exclude=policy-rc.d --exclude=./etc/hosts"
        sandbox.run(f"tar -C / -cf /dev/shm/root.tar --one-file-system {unfinished} .")
        lower = sandbox.read("/dev/shm/root.tar")
    litter = {"var/lib/apt/lists/Packages": "", "usr/share/man/man1/a.1": "", "etc/.wh.motd": ""}
    upper = tar_of(litter | {"etc/resolv.conf": "nameserver of the image's builder"})
    registry.push("debian", {base_origin.architecture(): [lower, upper]})
    store = changed(empty_store, base_from="image", base_image=f"{registry.address}/debian")
    with store.workspace() as workspace:
        pulled = make_base(store, workspace)
        assert_sound(store, pulled)
        assert "motd" not in run(store, pulled, "ls -a /etc").stdout.replace("update-motd", "")
        _, added = apt.install(store, workspace, pulled, ["ed"])
        assert [package.name for package in added] == ["ed"]


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [
        (tar_of({"etc/os-release": "ID=alpine"}), InputError, "not Debian 12"),
        (b"no tar file", HostError, "unpack"),
    ],
    ids=["another system", "no tar"],
)
def test_an_image_of_something_else(empty_store, registry, layer, error, message):
    registry.push("other", {base_origin.architecture(): [layer]})
    store = changed(empty_store, base_from="image", base_image=f"{registry.address}/other")
    with store.workspace() as workspace, pytest.raises(error, match=message):
        make_base(store, workspace)


@pytest.mark.parametrize(
    ("status", "message", "tries_the_image"),
    [(200, "no valid signature", False), (404, "manifests/latest answered 404", True)],
)
def test_the_image_stands_in_for_a_missing_release_but_not_for_a_bad_signature(
    empty_store, host_names, tmp_path, status, message, tries_the_image
):
    asked = []

    def answer(request):
        asked.append(request.path)
        return status, {}, b"Codename: bookworm\n"

    (tmp_path / "keyring").touch()
    with serving(answer) as url:
        host_names(url)
        image = f"{url.removeprefix('http://')}/image"
        settings = {"base_image": image, "debian_keyring": str(tmp_path / "keyring")}
        store = changed(empty_store, base_from="auto", debian_mirror="", **settings)
        with store.workspace() as workspace, pytest.raises(HostError, match=message):
            make_base(store, workspace)
    assert any(path.startswith("/v2/") for path in asked) == tries_the_image


def test_choosing_without_a_verifier_or_a_mirror(host_names, monkeypatch):
    automatic, insistent = Settings(), Settings(base_from="mirror")
    monkeypatch.setenv("PATH", "/nowhere")
    host_names("https://mirror.example")
    assert base_origin.choose(automatic).obstacle
    with pytest.raises(HostError, match="This machine has no"):
        base_origin.choose(insistent)
    host_names(None)
    assert base_origin.choose(automatic) == base_origin.FromImage(automatic.base_image)
    with pytest.raises(InputError, match="names none"):
        base_origin.choose(insistent)

import msgspec
import pytest
from web import serving

from forkyard.errors import HostError, InputError
from forkyard.host import debian
from forkyard.images import apt, mirror_relay
from forkyard.images.access import access
from forkyard.images.failure import StepFailed
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.store import Store

pytestmark = pytest.mark.slow


def install(store, environment, packages, **settings):
    store = Store(msgspec.structs.replace(store.settings, **settings))
    with store.workspace() as workspace:
        layer, added = apt.install(store, workspace, environment, packages)
        stacked = msgspec.structs.replace(environment, layers=(*environment.layers, layer))
        with Sandbox(store, stacked) as sandbox:
            left = sandbox.run("find /var/lib/apt/lists /var/cache/apt /var/log/apt -type f")
            assert left.stdout == ""
            return {package.name for package in added}, sandbox.run(["ssh", "-V"]).stderr


@pytest.mark.parametrize("ids", ["auto", "single"])
def test_installs_a_package_that_changes_owners(store, base, ids):
    added, version = install(store, base, ["openssh-client"], ids=ids)
    assert "OpenSSH" in version
    assert {"openssh-client", "libedit2"} <= added
    assert not {"bash", "xauth"} & added


def test_unknown_packages_are_named(store, base):
    with pytest.raises(InputError, match=r"no package no-such-thing, openssh\.client"):
        install(store, base, ["ed", "no-such-thing", "openssh.client"])


def test_an_unknown_version(store, base):
    with pytest.raises(InputError, match=r"no package ed=0\.0"):
        install(store, base, ["ed=0.0"])


def test_a_conflict_fails_the_step(store, base):
    with pytest.raises(StepFailed) as raised:
        install(store, base, ["sudo", "sudo-ldap"])
    assert "Conflicts" in raised.value.log


@pytest.mark.parametrize(
    "name", ["", "-oDebug=1", "bash-", "./a.deb", "a b", "lib*", "ed\n", "?true"]
)
def test_only_names_reach_apt(store, base, name):
    with pytest.raises(InputError, match="not the name"):
        install(store, base, [name])


def test_a_mirror_that_refuses(store, base):
    with serving(lambda _: (403, {}, b"")) as url, pytest.raises(HostError, match="403") as raised:
        install(store, base, ["ed"], debian_mirror=url.replace("//", "//me:secret@"))
    assert "secret" not in str(raised.value) and url in str(raised.value)


def test_on_the_hosts_network(store, base):
    assert "OpenSSH" in install(store, base, ["openssh-client"], build_network="host")[1]


def test_the_login_goes_only_to_the_archives_files():
    seen = []

    def answer(request):
        seen.append((request.path, request.headers["Authorization"]))
        return 200, {}, b"file"

    with serving(answer) as url:
        archive = debian.Archive(f"{url}/debian", (), ("me", "secret"))
        with mirror_relay.relay(debian.Mirror((archive,), {}), archive) as site:
            for path in ("../private", "pool/../../private", "pool/%2e%2e/%2e%2e/x", "/pool/a"):
                with site(path, "") as reply:
                    assert reply.status == 404
            with site("pool/g%2b%2b_1~2.deb", "") as reply:
                assert b"".join(reply.chunks) == b"file"
    assert seen == [("/debian/pool/g%2B%2B_1~2.deb", "Basic bWU6c2VjcmV0")]


def test_a_build_step_reaches_the_mirror_only_through_its_relay(store, base):
    seen = []
    with (
        serving(lambda request: seen.append(request.path) or (200, {}, b"")) as url,
        access(msgspec.structs.replace(store.settings, debian_mirror=url)) as network,
        Sandbox(store, base, Options(network)) as sandbox,
    ):
        asked = sandbox.run(f"/usr/lib/apt/apt-helper download-file {url}/admin /a")
    assert "403" in asked.stdout and seen == []


def test_too_large_a_download_is_refused(store, base):
    with pytest.raises(StepFailed, match=r"MB in \d+ Debian packages \(gcc-12 \d+ MB"):
        install(store, base, ["gcc"], max_download=10**6)

"""Builds against indexes on loopback."""

import logging
from contextlib import nullcontext

import pytest
from origins import PASSWORD, serve, wheel, write
from web import serving

import forkyard
from forkyard.host.settings import Settings
from forkyard.images.access import access
from forkyard.network.relay import Reply

pytestmark = pytest.mark.usefixtures("store")

SPY = """
import glob, setuptools
paths = glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline")
with open("seen", "wb") as seen:
    for path in paths + glob.glob("/dev/forkyard/*.*") + glob.glob("/etc/apt/*.d/*"):
        try:
            seen.write(open(path, "rb").read())
        except OSError:
            pass
setuptools.setup(name="spy", version="1", py_modules=[], install_requires=["only-here"])
"""


@pytest.fixture
def site():
    with serve() as site:
        yield site


def publish(site, uploaded, **fields):
    site.publish(
        "only-here", "only_here-1-py3-none-any.whl", wheel("only_here", "1"), uploaded, **fields
    )


@pytest.mark.parametrize("network", ["proxy", "host"])
def test_a_private_index_is_used_and_its_password_never_seen(
    network, site, tmp_path, name, monkeypatch
):
    monkeypatch.setenv("FORKYARD_BUILD_NETWORK", network)
    publish(site, "2020-01-01T00:00:00Z")
    monkeypatch.setenv("UV_INDEX", f"{site.login_url}/simple/")
    write(tmp_path, {"setup.py": SPY})
    assert forkyard.build(tmp_path, name=name, python="3.11").verdict == "built"
    with forkyard.Sandbox(name) as box:
        assert box.run(["python", "-c", "import only_here"]).exit_code == 0
        seen = box.read("seen")
    assert b"[[index]]" in seen and PASSWORD.encode() not in seen


@pytest.mark.parametrize("fields", [{}, {"upload_time": None}])
def test_an_index_without_upload_times(fields, site, tmp_path, name, monkeypatch, caplog):
    site.private = False
    publish(site, None, **fields)
    monkeypatch.setenv("FORKYARD_INDEX_URL", f"{site.url}/simple/")
    write(tmp_path, {"requirements.txt": "only-here\n"})
    with caplog.at_level(logging.WARNING):
        assert forkyard.build(tmp_path, name=name, python="3.11").verdict == "built"
    assert "no upload times" in caplog.text
    with forkyard.Sandbox(name) as box:
        assert box.run(["python", "-c", "import only_here"]).exit_code == 0


def test_an_index_that_refuses_is_not_the_projects_fault(site, tmp_path, name, monkeypatch):
    monkeypatch.setenv("FORKYARD_INDEX_URL", f"{site.url}/simple/")
    write(tmp_path, {"requirements.txt": "only-here\n"})
    with pytest.raises(forkyard.HostError, match="credentials"):
        forkyard.build(tmp_path, name=name, python="3.11")


CALLER = """
import socket, setuptools, urllib.request
try:
    socket.create_connection(("127.0.0.1", {port}))
except OSError:
    pass
else:
    raise SystemExit("reached directly")
urllib.request.build_opener(urllib.request.ProxyHandler()).open("http://localhost:{port}/")
setuptools.setup(name="caller", version="1", py_modules=[])
"""


def test_a_build_reaches_the_hosts_loopback_only_when_allowed(tmp_path, name, monkeypatch):
    seen = []
    with serving(lambda request: seen.append(request.path) or (200, {}, b"")) as url:
        port = url.rpartition(":")[2]
        write(tmp_path, {"setup.py": CALLER.format(port=port)})
        built = forkyard.build(tmp_path, name=name, python="3.11")
        assert (built.verdict, seen) == ("failed", [])
        assert built.cause.endswith(f"FORKYARD_BUILD_ALLOW=localhost:{port}")
        monkeypatch.setenv("FORKYARD_BUILD_ALLOW", f"git.example, localhost:{port}")
        assert forkyard.build(tmp_path, name=name, python="3.11").verdict == "built"
        assert seen


def test_a_private_indexs_files_are_cached_between_builds(site, tmp_path, name, monkeypatch):
    publish(site, "2020-01-01T00:00:00Z")
    monkeypatch.setenv("FORKYARD_INDEX_URL", f"{site.login_url}/simple/")
    downloads = []
    for content in ("first", "second"):
        write(tmp_path, {"requirements.txt": "only-here\n", "notes": content})
        assert forkyard.build(tmp_path, name=name, python="3.11").verdict == "built"
        downloads.append(sum(path.endswith(".whl") for path in site.requests))
    assert downloads[0] == downloads[1] > 0


@pytest.mark.parametrize("redirected", [False, True])
def test_an_index_whose_files_are_on_another_near_server(
    redirected, site, tmp_path, name, monkeypatch
):
    site.private = False
    publish(site, "2020-01-01T00:00:00Z")

    def front(request):
        if redirected:
            return 302, {"Location": site.url + request.path}, b""
        kind, page = site.pages[request.path]
        return 200, {"Content-Type": kind}, page

    with serving(front) as url:
        monkeypatch.setenv("FORKYARD_INDEX_URL", f"{url}/simple/")
        write(tmp_path, {"requirements.txt": "only-here\n"})
        built = forkyard.build(tmp_path, name=name, python="3.11")
    assert built.verdict == "built", built.cause


def test_on_the_hosts_network_a_relay_is_not_asked_of_the_users_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "near.test")
    monkeypatch.delenv("no_proxy", raising=False)
    with serving(lambda _: (200, {}, b"from the proxy")) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        with (
            access(Settings(build_network="host")) as network,
            forkyard.Sandbox(network=network) as box,
        ):
            url = network.publish("any", lambda *_: nullcontext(Reply(200, [b"served"], 6)))
            fetch = f"/usr/lib/apt/apt-helper download-file {url}a /a >&2; cat /a"
            assert box.run(fetch).stdout == "served"
            assert box.run("echo $no_proxy $NO_PROXY").stdout.split() == ["near.test,127.0.0.1"] * 2

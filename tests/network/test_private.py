import asyncio
import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

import forkyard
from forkyard.linux import netlink

SERVER = """exec perl -MIO::Socket::INET -e '
    $SIG{PIPE} = "IGNORE";
    $s = IO::Socket::INET->new(LocalPort => 5000, Listen => 50, ReuseAddr => 1);
    while ($c = $s->accept) { print $c `hostname`; close $c }'"""


@pytest.fixture
def lan():
    with forkyard.Network() as network:
        yield network


def server(network, name):
    box = forkyard.Sandbox(network=network, hostname=name)
    box.serve("names", SERVER, ready=5000)
    return box


def who(box, host, seconds=20):
    return box.run(["bash", "-c", f"cat </dev/tcp/{host}/5000"], timeout=seconds).stdout.strip()


def address(box, name):
    return box.run(["getent", "hosts", name]).stdout.partition(" ")[0]


def test_members_find_each_other_as_they_come_and_go(lan):
    with forkyard.Sandbox(network=lan) as app:
        with server(lan, "db") as db:
            assert (who(app, "db"), who(db, "db"), who(app, "localhost")) == ("db", "db", "")
            assert address(db, app.run("hostname").stdout.strip())
        assert address(app, "db") == ""
        with server(lan, "db"):
            assert who(app, "db") == "db"


def test_a_fork_is_a_new_member_and_a_reset_is_not(lan):
    with server(lan, "db") as db, db.fork(hostname="replica"), db.fork() as unnamed:
        name = unnamed.run("hostname").stdout.strip()
        assert (who(db, "replica"), who(db, name)) == ("replica", name)
        before = address(db, name)
        unnamed.reset()
        assert (unnamed.run("hostname").stdout.strip(), address(db, name)) == (name, before)
        assert who(unnamed, "db") == "db"


def test_a_taken_name(lan):
    with server(lan, "db") as db:
        for name in ("db", "DB", "localhost"):
            with pytest.raises(forkyard.InputError, match="taken"):
                db.fork(hostname=name)
        assert who(db, "db") == "db"


def test_the_names_are_never_saved_and_no_member_can_change_them(lan, name):
    with forkyard.Sandbox(network=lan, hostname="db") as db:
        assert db.run("echo 1.2.3.4 db >>/etc/hosts").exit_code != 0
        assert db.diff() == []
        db.snapshot(name)
    with forkyard.Sandbox(name) as box:
        assert b"db" not in box.read("/etc/hosts").split()


def test_networks_see_neither_each_other_nor_the_host(lan, web):
    with forkyard.Network() as other, server(lan, "db") as db, server(other, "app") as app:
        assert address(app, "db") == ""
        assert who(app, address(db, "db"), seconds=0.5) == ""
        assert app.run(f"(echo >/dev/tcp/127.0.0.1/{web.port})").exit_code != 0
        routes = app.run("tail -n+2 /proc/net/route").stdout.splitlines()
        assert [route.split()[1:3] for route in routes] == [["0000D50A", "00000000"]]


def test_allow_adds_the_proxy_and_members_stay_reachable_through_it(web, servers, inside):
    with (
        forkyard.Network(allow=[web.address]) as lan,
        forkyard.Sandbox(network=lan) as app,
        forkyard.Sandbox(network=lan, hostname="api") as api,
    ):
        member = servers("web", inside.listen(api, 80))
        for host in (web.address, "api", address(app, "api")):
            assert inside.ask(app, f"GET http://{host}/").endswith(b"served")
        assert inside.ask(app, "GET http://other.test/")[9:12] == b"403"
        assert {peer for _, _, (peer, _) in member.seen} == {address(app, "sandbox-1")}
        assert (len(app.network_log), api.network_log) == (4, [])


def test_many_join_at_once(lan):
    with server(lan, "db"), ThreadPoolExecutor(8) as pool:

        def visit(_):
            with forkyard.Sandbox(network=lan) as box:
                return who(box, "db")

        assert set(pool.map(visit, range(40))) == {"db"}


def test_closing_cuts_the_members_off_and_admits_no_more(lan):
    with server(lan, "db") as db, forkyard.Sandbox(network=lan) as app:
        lan.close()
        assert who(app, "db", seconds=0.5) == ""
        assert db.run("true").exit_code == 0
        with pytest.raises(forkyard.InputError, match="closed"):
            db.fork()


@pytest.mark.parametrize("driver", ["bridge", "veth"])
def test_a_kernel_without_a_driver(driver, lan, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    with monkeypatch.context() as patched:
        patched.setattr(netlink, f"add_{driver}", unsupported)
        with pytest.raises(forkyard.HostError, match=f"modprobe {driver}"):
            forkyard.Sandbox(network=lan, hostname="db")
    with server(lan, "db") as db:
        assert who(db, "db") == "db"


def test_allow_is_a_list():
    with pytest.raises(forkyard.InputError, match="not a list"):
        forkyard.Network(allow="a.test")


@pytest.mark.parametrize("network", ["none", "host", ["a.test"]])
def test_a_sandbox_resolves_its_own_name_on_any_network(network):
    with forkyard.Sandbox(network=network, hostname="own-name") as box:
        assert box.run("grep -c ' own-name$' /etc/hosts").stdout == "1\n"


def test_async(lan):
    async def main():
        async with forkyard.AsyncSandbox(network=lan, hostname="db") as db:
            await db.serve("names", SERVER, ready=5000)
            async with db.fork(hostname="copy"):
                return (await db.run("cat </dev/tcp/copy/5000")).stdout

    assert asyncio.run(main()) == "copy\n"

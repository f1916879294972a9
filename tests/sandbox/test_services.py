import pytest

import forkyard

SERVER = """sleep 0.1; exec perl -MIO::Socket::INET -MCwd -e '
    $server = IO::Socket::INET->new(LocalAddr => "localhost:80", Listen => 5) or die;
    print { $server->accept } getcwd, " $ENV{WORD} ", `cat /data` while 1'"""
ASK = "cat </dev/tcp/127.0.0.1/80"


@pytest.mark.parametrize("ready", [80, "80", ASK])
def test_a_service_starts_again_in_forks_and_snapshots(box, store, name, ready):
    box.run("cd /usr; export WORD=then; echo parent >/data")
    box.serve("web", SERVER, ready=ready, timeout=30)
    box.run("cd /; WORD=now")
    assert box.snapshot(name) == store.index.find(name).environment.digest
    with box.fork() as child, forkyard.Sandbox(name) as saved:
        child.write("/data", "child\n")
        saved.reset()
        answers = [each.run(ASK).stdout for each in (box, child, saved)]
        assert answers == ["/usr then parent\n", "/usr then child\n", "/usr then parent\n"]
        assert saved.diff() == []


def test_a_service_may_put_itself_in_the_background(box):
    box.serve("web", f"({SERVER}) &", ready=80)
    assert box.run(ASK).exit_code == 0


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo no config >&2; exit 3", "ended with status 3: no config"),
        ("exec sleep 600", "not ready after 1 s: it printed nothing"),
    ],
)
def test_a_service_that_fails_is_explained_and_forgotten(box, command, complaint):
    with pytest.raises(forkyard.ForkyardError, match=complaint):
        box.serve("web", command, ready=80, timeout=1)
    with box.fork():
        assert box.run("grep -lx sleep /proc/[0-9]*/comm").exit_code


def test_a_fork_whose_service_fails_leaves_nothing(own_store):
    with forkyard.Sandbox() as box:
        box.serve("once", "mkdir /lock && touch /dev/shm/up", ready="test -e /dev/shm/up")
        with pytest.raises(forkyard.ForkyardError, match="File exists"):
            box.fork()
        assert len(list(own_store.work.iterdir())) == 1


def test_what_was_lent_is_not_saved_with_a_service(store, name):
    with forkyard.Sandbox(variables={"TOKEN": "secret"}) as box:
        box.serve("s", "echo $TOKEN >/dev/shm/seen", ready="grep -q '' /dev/shm/seen")
        assert box.read("/dev/shm/seen") == b"secret\n"
        box.snapshot(name)
    assert "secret" not in repr(store.index.find(name))


@pytest.mark.parametrize(
    ("name", "options"), [("../x", {}), ("taken", {}), ("a", {"ready": 0}), ("a", {"timeout": 0})]
)
def test_a_bad_declaration_is_refused(box, name, options):
    box.serve("taken", "sleep 600")
    with pytest.raises(forkyard.InputError):
        box.serve(name, "true", **options)


def test_a_broken_service_can_be_left_out(box, name):
    box.run("echo 'touch /dev/shm/up' >/app")
    box.serve("app", "sh /app", ready="test -e /dev/shm/up")
    box.run("echo 'exit 1' >/app")
    with box.fork(services=False) as child, forkyard.Sandbox(box.snapshot(name), services=False):
        child.run("echo 'touch /dev/shm/up' >/app")
        assert child.fork(services=True).run("ls /dev/shm").stdout == "up\n"


def test_a_services_log_stays_small(box):
    box.serve("chatty", "head -c 50M /dev/zero; touch /done", ready="test -e /done")
    assert len(box.read("/dev/forkyard/services/chatty.log")) < 2 * 2**20

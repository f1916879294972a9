import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from commandline import eventually

import forkyard
from forkyard.sandbox import writable

LARGE = "head -c 9M /dev/urandom >/large"


@pytest.fixture(params=["copied", "mirrored"])
def parent(box, request):
    if request.param == "mirrored":
        box.run(LARGE)
    return box


def test_a_fork_has_its_parents_files_and_shell(parent):
    parent.run(
        "cd /usr; export A=1; b=2; f() { echo f; }; umask 077; set -f; echo x >/f; rm /etc/issue"
    )
    with parent.fork() as child:
        result = child.run("pwd; echo $A $b; f; umask; echo /u*; cat /f; ls /etc/issue")
        assert result.stdout == "/usr\n1 2\nf\n0077\n/u*\nx\n" and result.exit_code
        assert child.run(["sh", "-c", "pwd; echo $A"]).stdout == "/usr\n1\n"


def test_neither_sees_what_the_other_does_later(parent):
    parent.write("/f", "before")
    with parent.fork() as child:
        parent.run("printf parent >/f; export WHO=parent")
        assert child.run("cat /f; echo $WHO; printf child >/f").stdout == "before\n"
    assert parent.read("/f") == b"parent"


def test_the_parent_is_undisturbed(parent):
    parent.run("mkdir -p /a/b; exec 7>/open; (until [ -e /go ]; do sleep 0.01; done; echo j >&7) &")
    with parent.fork() as child:
        assert child.run("jobs; grep -lx sleep /proc/[0-9]*/comm").stdout == ""
        renamed = "perl -e 'rename qw(/a /c) or die $!'"
        assert parent.run(f"{renamed} && touch /go && wait && cat /open").stdout == "j\n"
        assert child.read("/open") == b""


def test_a_fork_during_a_command_has_the_state_from_before_it(box):
    box.run("export A=1")
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(box.run, "A=2; touch /started; until [ -e /go ]; do sleep 0.01; done")
        box.run(["sh", "-c", "until [ -e /started ]; do :; done"])
        with box.fork() as child:
            assert child.run("echo $A /started*").stdout == "1 /started\n"
        box.write("/go", "")
        assert busy.result(30).exit_code == 0


def test_a_fork_outlives_its_parent_and_then_leaves_nothing(own_store):
    with forkyard.Sandbox() as parent:
        digest = parent.run(f"{LARGE}; md5sum /large").stdout
        child = parent.fork()
    with child, child.fork() as grandchild:
        assert grandchild.run("md5sum /large").stdout == digest
    assert list(own_store.work.iterdir()) == []


@pytest.mark.parametrize("small", [writable.SMALL, 0])
def test_forks_of_forks_go_to_any_depth(store, small, monkeypatch):
    monkeypatch.setattr(writable, "SMALL", small)
    box = forkyard.Sandbox()
    for depth in range(130):
        box.write(f"/n/{depth}", "")
        with box:
            box = box.fork()
    with box:
        assert box.run("ls /n | wc -l").stdout == "130\n"


def test_a_second_fork_shares_the_large_files(own_store):
    def copies():
        return sum("large" in files for _, _, files in os.walk(own_store.work))

    with forkyard.Sandbox() as box:
        box.run(LARGE)
        with box.fork():
            box.write("/small", "new")
            with box.fork() as second:
                assert (second.read("/small"), copies()) == (b"new", 2)


def test_a_write_that_keeps_size_and_time_is_seen(box):
    box.run(f"{LARGE}; echo a >/f; touch -d @5 /f")
    box.fork().close()
    box.run("echo b >/f; touch -d @5 /f")
    with box.fork() as child:
        assert child.read("/f") == b"b\n"


@pytest.mark.parametrize("owner", [0, 1000])
def test_a_write_through_a_mapping_is_seen(box, owner):
    # Each line of input is read straight into the mapped page; the file itself is closed.
    mmap, read = {"x86_64": (9, 0), "aarch64": (222, 63)}[os.uname().machine]
    script = f"""$| = 1; open F, '+<', '/f'; $page = syscall({mmap}, 0, 4096, 3, 1, fileno F, 0);
        close F; print 'ok' while syscall({read}, 0, $page, 1)"""
    box.run(f"{LARGE}; printf - >/f; chown {owner} /f")
    writer = box.start(["perl", "-e", script])
    for letter in (b"a", b"b"):
        writer.write(letter)
        assert writer.read(30) == b"ok"
        with box.fork() as child:
            assert child.read("/f") == letter


def test_a_moving_file_is_neither_lost_nor_doubled(box, store):
    if "freezer" not in store.launcher.cgroups:
        pytest.skip("without a cgroup, the parent can't be paused")
    box.run("mkdir /a /z; touch /a/f /a/{1..50} /z/{1..50}")
    box.start(["perl", "-e", "rename qw(/a/f /z/f) and rename qw(/z/f /a/f) while 1"])
    for _ in range(30):
        with box.fork() as child:
            assert child.run("ls /[az]/f | wc -l").stdout == "1\n"


def test_a_fork_is_lent_what_its_parent_was(store, tmp_path):
    (tmp_path / "f").write_text("host")
    mounts = [forkyard.Mount(tmp_path, "/a/b")]
    with (
        forkyard.Sandbox(variables={"T": "1"}, mounts=mounts, memory="64M") as box,
        box.fork(hostname="child") as child,
    ):
        assert child.run("cat /a/b/f; echo $T $HOSTNAME").stdout == "host1 child\n"
        assert child.fork().run("hostname").stdout == "child\n"
        assert (child.limits, child.diff()) == (box.limits, [])


def test_forks_from_many_threads(parent):
    def attempt(number):
        with parent.fork() as child:
            return child.run(f"cat /f; echo {number} >>/f; wc -l </f").stdout

    parent.write("/f", "x\n")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(attempt, range(40))) == {"x\n2\n"}


def test_reset_goes_back_to_the_environment(parent):
    parent.run("touch /f; cd /usr; export A=1; sleep 600 &")
    with parent.fork() as child:
        for box in (parent, child):
            box.reset()
            result = box.run("pwd; echo $A; ls /f; grep -lx sleep /proc/[0-9]*/comm")
            assert (result.stdout, box.diff()) == ("/\n\n", [])


@pytest.mark.parametrize("use", ["fork", "reset", "diff", "patch", "usage"])
def test_a_closed_sandbox_says_so(box, use):
    box.close()
    with pytest.raises(forkyard.ForkyardError, match="has ended"):
        getattr(box, use)()


def test_a_fork_mounts_what_its_parent_did_or_nothing(store, tmp_path, monkeypatch):
    for folder in ("given/sub", "canary"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    mounts = [forkyard.Mount("given", "/given"), forkyard.Mount("given/sub", "/sub")]
    with forkyard.Sandbox(mounts=mounts) as box:
        monkeypatch.chdir("/")
        assert box.fork().run("ls /given").stdout == "sub\n"
        box.run("cd /given; mv sub old; ln -s ../canary sub")
        with pytest.raises(forkyard.InputError, match="now a link"):
            box.fork()


def test_the_pause_does_not_count_against_a_timeout(box, store):
    if "freezer" not in store.launcher.cgroups:
        pytest.skip("without a cgroup, the parent can't be paused")
    process = box.start("cat", timeout=2)
    with box._box.paused():
        time.sleep(2.1)
    process.close_stdin()
    assert not process.wait(30).timed_out


def test_a_deep_tree_is_forked(box):
    path = "/d" * 1200
    for word in ("first", "second"):
        box.run(f"mkdir -p {path}; echo {word} >{path}/f")
        with box.fork() as child:
            assert child.run(f"cat {path}/f").stdout == f"{word}\n"


@pytest.fixture
def interruptible():
    """A run in the background starts with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_an_interrupted_fork_leaves_nothing(own_store, interruptible):
    def interrupt_once_copying():
        eventually(lambda: any(own_store.work.glob("*/m/many")))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with forkyard.Sandbox() as box, ThreadPoolExecutor(1) as pool:
        box.run("mkdir /many; cd /many; seq 5000 | xargs touch")
        pool.submit(interrupt_once_copying)
        with pytest.raises(KeyboardInterrupt):
            box.fork().run("sleep 60")
        assert box.run("echo alive").stdout == "alive\n"
    gc.collect()
    assert list(own_store.work.iterdir()) == []

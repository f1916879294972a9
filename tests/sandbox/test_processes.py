import signal

import pytest
from commandline import eventually
from msgspec.structs import replace

import forkyard
from forkyard.images import apt


def read_until(process, expected):
    seen = b""
    while expected not in seen:
        seen += (more := process.read(30))
        assert more, seen
    return seen


@pytest.fixture
def with_users(store):
    if store.ids == "single":
        pytest.skip("there is no other user")


@pytest.mark.parametrize("form", [lambda text: text, lambda text: ["bash", "-c", text]])
def test_output_streams_while_the_command_runs(box, form):
    out, err = [], []

    def hear(data):
        out.append(data)
        box.write("/heard", "")

    command = form("echo 1; until [ -e /heard ]; do sleep 0.01; done; echo 2; echo e >&2")
    result = box.run(command, on_stdout=hear, on_stderr=err.append, timeout=30)
    assert (out, err, result.stdout) == ([b"1\n", b"2\n"], [b"e\n"], "1\n2\n")


def test_a_listener_that_raises_ends_the_command(box):
    with pytest.raises(ZeroDivisionError):
        box.run("echo; sleep 600", on_stdout=lambda _: 1 / 0)
    assert eventually(lambda: box.run("grep -lx sleep /proc/[0-9]*/comm").exit_code)


def test_a_listener_may_close_the_sandbox(box):
    with pytest.raises(forkyard.ForkyardError, match="has ended"):
        box.run("echo; sleep 600", on_stdout=lambda _: box.close())


def test_one_command_may_have_its_own_directory_and_variables(box):
    box.run("export A=1")
    assert box.run("pwd; echo $A$B", directory="usr", variables={"B": "2"}).stdout == "/usr\n12\n"
    assert box.run("pwd; echo $A$B").stdout == "/\n1\n"


def test_a_conversation_with_a_background_process(box):
    process = box.start("while read line; do echo got $line; done; echo bye >&2; exit 3")
    assert (process.read(0), process.wait(0)) == (b"", None)
    process.write("a\n")
    assert process.read(30) == b"got a\n"
    assert box.run("echo meanwhile").stdout == "meanwhile\n"
    process.close_stdin()
    assert process.wait(30) == forkyard.Result(3, "got a\n", "bye\n")
    assert process.read() == b""
    with pytest.raises(BrokenPipeError):
        process.write("b\n")


def test_a_process_that_no_one_reads_is_never_held_up(box):
    process = box.start(["cat"])
    process.write(b"x" * 20 * 2**20)
    process.close_stdin()
    assert process.wait(60).truncated and len(process.read()) == 8 * 2**20


def test_signals_reach_the_process_and_its_children(box):
    process = box.start("trap 'wait; echo stopped; exit 5' TERM; sleep 600 & echo up; wait")
    read_until(process, b"up")
    eventually(lambda: box.run("grep -lx sleep /proc/[0-9]*/comm").exit_code == 0)
    process.kill(signal.SIGTERM)
    assert process.wait(30) == forkyard.Result(5, "up\nstopped\n", "")
    process.kill()


def test_a_background_process_has_its_timeout(box):
    assert box.start(["sleep", "600"], timeout=0.05).wait(30).timed_out


def test_a_process_of_a_closed_sandbox_says_so(box):
    process = box.start(["sleep", "600"])
    box.close()
    with pytest.raises(forkyard.ForkyardError, match="has ended"):
        process.wait(30)


def test_a_terminal_has_a_size_and_job_control(box):
    shell = box.start(["bash", "--norc"], terminal=True)
    shell.resize(30, 100)
    shell.write("stty size; tty; sh -c 'echo $((6 * 7)); exec sleep 600'\n")
    assert b"30 100\r\n/dev/pts/0" in read_until(shell, b"42")
    shell.write("\x03")
    read_until(shell, b"^C")
    shell.write("exit 4\n")
    assert shell.wait(30).exit_code == 4


def test_tmux_runs(store, base):
    if not store.index.find("with-tmux"):
        with store.workspace() as workspace:
            layer, _ = apt.install(store, workspace, base, ["tmux"])
            store.index.tag("with-tmux", replace(base, layers=(*base.layers, layer)))
    with forkyard.Sandbox("with-tmux") as box:
        assert box.run("tmux new -d bash && tmux send 'echo $((6 * 7))' Enter").exit_code == 0
        eventually(lambda: "42" in box.run("tmux capture-pane -p").stdout)
        client = box.start(["tmux", "attach"], terminal=True)
        read_until(client, b"42")
        client.write("tmux detach\r")
        assert "detached" in client.wait(30).stdout


def test_another_user_has_no_privileges(box, with_users):
    box.run("useradd -m -G staff ada")
    result = box.run("id -Gn; echo $HOME >/dev/stdout; touch /etc/f; su -c true root", user="ada")
    assert result.stdout == "ada staff\n/home/ada\n" and "Permission denied" in result.stderr
    assert result.exit_code
    assert box.run(["id"], user="1234:99").stdout == "uid=1234 gid=99 groups=99\n"
    assert box.start(["whoami"], user="ada", terminal=True).wait(30).stdout == "ada\r\n"
    assert box.run("sleep 600", user="ada", timeout=0.1).timed_out


def test_another_user_works_with_any_ids(box):
    assert box.run("id -u", user="root").stdout == "0\n"
    assert box.run(["id"], user="1234:99").stdout == "uid=1234 gid=99 groups=99\n"
    assert box.run("cat >/dev/stderr; exit 3", stdin="in", user="nobody") == forkyard.Result(
        3, "", "in"
    )
    assert box.run(["nope"], user="nobody") == box.run(["nope"])
    assert box.start(["whoami"], user="nobody", terminal=True).wait(30).stdout == "nobody\r\n"
    assert box.run("setsid sleep 600 & sleep 600", user="nobody", timeout=0.2).timed_out
    assert eventually(lambda: box.run("grep -lx sleep /proc/[0-9]*/comm").exit_code)


@pytest.mark.parametrize("user", ["no-one", "", "-1", "99999999999", "root:no-group", "٣"])
def test_an_unknown_user_is_refused(box, user):
    with pytest.raises(forkyard.InputError, match="no user"):
        box.run("true", user=user)

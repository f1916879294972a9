import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import forkyard

SLEEPERS = "grep -lx sleep /proc/[0-9]*/comm | wc -l"


@pytest.mark.parametrize("form", [lambda text: text, lambda text: ["bash", "-c", text]])
class TestEitherForm:
    def test_status_and_streams(self, box, form):
        result = box.run(form("echo out; echo err >&2; (exit 7)"))
        assert result == forkyard.Result(7, "out\n", "err\n")

    def test_output_is_text_and_nothing_is_added(self, box, form):
        assert box.run(form(r"printf 'a\xff\0b'")).stdout == "a\ufffd\0b"

    def test_input(self, box, form):
        assert box.run(form("cat")).stdout == ""
        assert box.run(form("wc -c"), stdin=b"x" * 3_000_000).stdout == "3000000\n"
        assert box.run(form("true"), stdin=b"x" * 3_000_000).exit_code == 0

    def test_a_background_job_lives_on_and_can_write(self, box, form):
        job = "(until [ -e /go ]; do sleep 0.01; done; seq 100000 && touch /done) &"
        assert box.run(form(job), timeout=30) == forkyard.Result(0, "", "")
        waited = box.run("touch /go; until [ -e /done ]; do sleep 0.01; done", timeout=30)
        assert waited == forkyard.Result(0, "", "")

    def test_a_timeout_ends_the_command_and_spares_earlier_jobs(self, box, form):
        box.run(form("sleep 600 &"))
        result = box.run(form("echo hi; setsid -f sleep 600; sleep 600"), timeout=1)
        assert (result.stdout, result.timed_out, result.exit_code) == ("hi\n", True, 124)
        assert box.run(f"until [ $({SLEEPERS}) = 1 ]; do :; done", timeout=30).exit_code == 0

    @pytest.mark.parametrize("command", ["ulimit -x unlimited; sleep 600; :", "su -c 'sleep 600'"])
    def test_a_timeout_ends_a_command_that_resets_its_limits(self, box, store, form, command):
        if store.ids == "single" and "su" in command:
            pytest.skip("su needs other ids")
        box.run(form("sleep 600 &"))
        assert box.run(form(command), timeout=0.5).timed_out
        assert box.run(f"until [ $({SLEEPERS}) = 1 ]; do :; done", timeout=30).exit_code == 0

    def test_long_output_keeps_its_head_and_tail(self, box, form):
        result = box.run(form("echo first; head -c 50M /dev/zero; echo last"))
        assert result.truncated and len(result.stdout) < 8 * 2**20 + 50
        assert f"\0\n[{42 * 2**20 + 11} bytes left out]\n\0" in result.stdout
        assert result.stdout.startswith("first\n") and result.stdout.endswith("last\n")

    def test_signals_have_their_default_actions(self, box, form):
        assert box.run(form("yes | head -1")) == forkyard.Result(0, "y\n", "")
        assert box.run(form("kill -TERM $$")).exit_code == 143


def test_the_shell_keeps_its_state_and_lists_share_it(box):
    box.run("cd /usr && export MODE='a b' && own=1 && greet() { echo hi; }")
    assert box.run("greet; echo $own").stdout == "hi\n1\n"
    assert box.run(["sh", "-c", "pwd; echo $MODE $own"]).stdout == "/usr\na b\n"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("exit 3", 3),
        ("set -e; false; echo unreachable", 1),
        ("set -eux", 0),
        ("exec >/dev/null", 0),
        ("exec true", 0),
        ("shift 1 2", 1),
        ("set -n", 2),
        ("rm -rf /dev/forkyard", 1),
        ("kill -9 $$", 137),
        ("kill 0", 143),
        ("echo 'unclosed", 2),
        ("cat >/dev/null <<EOF\nexit\nEOF", 0),
        ("printf() { exit 9; }; IFS=x; break", 0),
        pytest.param(": " + "x" * 2**20, 0, id="1MB"),
    ],
)
def test_the_next_command_works_with_the_same_state(box, command, status):
    box.run("cd /usr; export A=$'x\\ny'; B=(1 2); f() { echo f; }; unset HOME; sleep 600 &")
    assert box.run(command, timeout=30).exit_code == status
    after = box.run(f'false; pwd; echo "$A" ${{B[1]}} $HOME; f; {SLEEPERS}', timeout=30)
    assert after == forkyard.Result(0, "/usr\nx\ny 2\nf\n1\n", "")


def test_a_program_that_cannot_start_is_a_result(box):
    assert box.run(["nope"]) == forkyard.Result(127, "", "nope: command not found\n")
    assert box.run(["/etc/passwd"]).exit_code == 126


@pytest.mark.parametrize(
    "command", [[], [""], ["echo", "a\0b"], "echo \0", "echo \ud800", None, ["echo", 1], b"true"]
)
def test_an_impossible_command_is_refused(box, command):
    with pytest.raises(forkyard.InputError):
        box.run(command)
    assert box.run("echo ok").stdout == "ok\n"


def test_threads_share_a_sandbox(box):
    def echo(number):
        return box.run(f"echo {number}" if number % 2 else ["echo", str(number)]).stdout

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, range(100))) == [f"{number}\n" for number in range(100)]


def test_a_closed_sandbox_says_so(box):
    box.close()
    for use in (lambda: box.run("true"), lambda: box.run(["true"]), lambda: box.read("/x")):
        with pytest.raises(forkyard.ForkyardError, match="has ended"):
            use()


def test_closing_ends_a_command_that_another_thread_waits_for(box):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(box.run, "touch /started; sleep 600")
        box.run(["sh", "-c", "until [ -e /started ]; do :; done"])
        box.close()
        with pytest.raises(forkyard.ForkyardError, match="has ended"):
            waiting.result(30)


def test_sandboxes_leave_no_descriptor_or_folder(own_store):
    def cycle():
        with forkyard.Sandbox() as box:
            box.run("mkdir -p /a/b; chown -R 1000 /a; chmod 0 /a; sleep 600 &")
            box.run("exit")
            box.run(["sleep", "600"], timeout=0.01)
            box.write("/f", b"")

    cycle()
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(5):
        cycle()
    assert len(os.listdir("/proc/self/fd")) <= before
    assert list(own_store.work.iterdir()) == []


def test_a_trap_that_prints_is_not_taken_for_a_status(box):
    box.run("trap 'echo 0' ERR DEBUG")
    assert [box.run(command).exit_code for command in ("false", "(exit 4)")] == [1, 4]


def test_many_background_jobs(box):
    assert not any(box.run(["sh", "-c", "sleep 600 &"]).exit_code for _ in range(600))


def test_a_variable_too_long_for_a_program_can_still_be_unset(box):
    box.run("export A=$(printf %200000s)")
    box.run("exit")
    assert box.run("echo ${#A}; unset A; ls -d /").stdout == "200000\n/\n"


def test_a_long_string_runs_in_a_bash_of_its_own_too(box):
    assert box.run(f": {'x' * 2**20}; pwd", directory="/usr").stdout == "/usr\n"


def test_the_directory_follows_a_move(box):
    box.run("mkdir /p; cd /p; mv /p /q")
    assert box.run(["pwd"]).stdout == "/q\n"


@pytest.mark.parametrize("options", [{"stdin": 0}, {"variables": {"A": 1}}, {"timeout": "1"}])
def test_an_argument_of_the_wrong_type_is_refused(box, options):
    with pytest.raises(forkyard.InputError):
        box.run(["true"], **options)


def test_the_shell_feels_like_one_session(box):
    box.run("alias here='pwd'; (exit 3)")
    assert box.run("echo $?; here").stdout == "3\n/\n"


def test_a_kill_that_comes_as_a_command_ends_spares_the_next(box):
    for _ in range(30):
        with pytest.raises(ZeroDivisionError):
            box.run("echo", on_stdout=lambda _: 1 / 0)
        assert box.run("echo next").stdout == "next\n"

import errno
import os
import socket
import subprocess
import sys
import tempfile

import pytest

import forkyard
from forkyard.linux.syscall_table import CLONE3, DENIED, FIRST_UNREVIEWED, INSPECTED

ARM = os.uname().machine == "aarch64"


def test_nothing_of_the_host_shows(store, tmp_path):
    script = f"""
import forkyard
with forkyard.Sandbox() as box:
    result = box.run("env; cat /proc/*/environ /proc/*/cmdline /proc/mounts; ls -a {tmp_path}")
print(result.stdout)
"""
    (tmp_path / "canary-file").touch()
    variables = os.environ | {"SECRET": "canary-variable"}
    seen = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert "HOME=/root" in seen
    assert "canary" not in seen and sys.prefix + "/bin/python" not in seen
    assert str(store.home) not in seen


def test_it_has_its_own_namespaces(box):
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
        inside = box.run(["readlink", f"/proc/self/ns/{kind}"]).stdout
        assert inside.startswith(kind) and inside.strip() != os.readlink(f"/proc/self/ns/{kind}")
    assert box.run("id -u; hostname").stdout == "0\nsandbox\n"
    assert box.run(["ls", "/proc/self/fd"]).stdout.split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("network", "reached"), [("none", False), ("host", True)])
def test_the_hosts_loopback_is_reached_only_when_asked(store, network, reached):
    with socket.create_server(("127.0.0.1", 0)) as server, forkyard.Sandbox(network=network) as box:
        result = box.run(f": </dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert (result.exit_code == 0) == reached


def test_its_own_loopback_works(box):
    listen = "$s = IO::Socket::INET->new(LocalAddr => 'localhost:80', Listen => 1) or die;"
    connect = "IO::Socket::INET->new('localhost:80') or die"
    assert box.run(["perl", "-MIO::Socket::INET", "-e", listen + connect]).exit_code == 0


@pytest.mark.parametrize(
    "command",
    ["unshare -U true", "mknod /n c 1 3", "cat /proc/1/environ"],
)
def test_privileged_calls_are_refused(box, command):
    result = box.run(command)
    assert result.exit_code != 0 and "ermi" in result.stderr


@pytest.mark.parametrize("network", ["none", "host"])
def test_another_user_is_as_confined_as_root(store, network):
    facts = """cd /proc/self; readlink ns/{mnt,pid,net,ipc,uts,cgroup}; ls / fd
        cat cgroup oom_score_adj; grep -v locks limits
        grep -E 'CapBnd|NoNewPrivs|Seccomp|Cpus_allowed' status
        unshare -U true || cat /proc/1/environ || echo refused"""
    with forkyard.Sandbox(network=network, processes=99, cpus=1, disk="1G") as box:
        root, other = (box.run(facts, user=user).stdout for user in ("root", "nobody"))
        assert other == root and other.endswith("refused\n")
        assert int(box.run("grep CapPrm /proc/self/status", user="nobody").stdout[8:], 16) == 0


def errors_of(box, calls):
    """How each system call, given as its number and arguments, fails."""
    script = "".join(f"syscall({', '.join(map(str, call))}); print $! + 0, ' ';" for call in calls)
    return [int(code) for code in box.run(["perl", "-e", script]).stdout.split()]


def test_the_filter_refuses_risky_system_calls(box):
    calls = [(numbers[ARM], 0, 0, 0, 0, 0) for numbers in DENIED.values() if numbers[ARM]]
    calls.append((INSPECTED["clone"][ARM], 0x10000000, 0, 0, 0, 0))  # CLONE_NEWUSER
    assert errors_of(box, calls) == [errno.EPERM] * len(calls)


def test_calls_that_the_filter_does_not_know_look_absent(box):
    calls = [(number, 0, 0, 0, 0) for number in (CLONE3, *range(FIRST_UNREVIEWED, 520), 2**30 + 39)]
    assert errors_of(box, calls) == [errno.ENOSYS] * len(calls)


def test_only_ordinary_kinds_of_socket_can_be_made(box):
    families = set(range(50)) - {socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK}
    calls = [(INSPECTED["socket"][ARM], family, socket.SOCK_STREAM, 0) for family in families]
    assert errors_of(box, calls) == [errno.EAFNOSUPPORT] * len(calls)


def test_the_hosts_processes_are_out_of_sight_and_reach(box):
    with subprocess.Popen(["sleep", "600.5"]) as canary:
        seen = box.run(f"kill -0 {canary.pid} && echo reached; cat /proc/*/cmdline").stdout
        canary.kill()
    assert "bash" in seen and "reached" not in seen and "600.5" not in seen


def test_the_hosts_unix_sockets_are_out_of_reach(box, tmp_path):
    script = "($to = shift) =~ s/@/\\0/; IO::Socket::UNIX->new(Peer => $to) or print 'refused'"
    for address in (f"{tmp_path}/s", f"@canary-{os.getpid()}"):
        with socket.socket(socket.AF_UNIX) as canary:
            canary.bind(address.replace("@", "\0"))
            canary.listen()
            assert (
                box.run(["perl", "-MIO::Socket::UNIX", "-e", script, address]).stdout == "refused"
            )
    assert "canary" not in box.run("cat /proc/net/unix").stdout


def test_the_hosts_shared_memory_is_out_of_reach(box):
    with tempfile.NamedTemporaryFile(dir="/dev/shm"):
        segment = subprocess.check_output(["ipcmk", "-M", "4096"], text=True).split()[-1]
        seen = box.run("ls /dev/shm; tail -n +2 /proc/sysvipc/shm")
        subprocess.run(["ipcrm", "-m", segment], check=True)
    assert seen == forkyard.Result(0, "", "")


def test_the_callers_terminal_and_descriptors_stay_outside(store, tmp_path):
    script = f"""
import os, forkyard
os.close(os.open(os.ttyname(0), os.O_RDWR))  # That makes it the controlling terminal.
os.set_inheritable(os.open("{tmp_path}", os.O_RDONLY), True)
with forkyard.Sandbox() as box:
    print(box.run("echo canary >/dev/tty; ls /dev/pts; ls -l /proc/[2-9]/fd"))
"""
    near, far = os.openpty()
    argv = [sys.executable, "-c", script]
    seen = subprocess.check_output(argv, stdin=far, start_new_session=True, text=True)
    os.close(near)
    os.close(far)
    assert "No such device" in seen and "stdout='ptmx\\n" in seen
    assert str(tmp_path) not in seen and "/dev/pts/" not in seen


def test_two_sandboxes_share_nothing(box):
    listen = "$s = IO::Socket::INET->new(LocalPort => 80, Listen => 9); sleep"
    box.serve("s", f"perl -MIO::Socket::INET -e '{listen}'", ready=80)
    box.run("touch /tmp/canary /dev/shm/canary")
    with forkyard.Sandbox() as other:
        result = other.run("ls /tmp /dev/shm; cat /proc/*/comm; : </dev/tcp/127.0.0.1/80")
    assert result.exit_code and "canary" not in result.stdout and "perl" not in result.stdout


def test_no_file_of_the_kernels_can_be_changed(box):
    # Both are tried without effect: -writable only asks, and the mode given is the present one.
    outside_processes = "find /proc/[a-z]* /sys/devices/system/cpu -maxdepth 2 ! -type l"
    assert box.run(f"{outside_processes} -type f -writable").stdout == ""
    same_mode = "perl -e 'print grep { chmod((stat)[2] & 07777, $_) } @ARGV'"
    assert box.run(f"{outside_processes} -exec {same_mode} {{}} +").stdout == ""


def test_dev_has_no_other_device(box):
    devices = box.run(
        "find /dev ! -type d ! -type l ! -path '/dev/forkyard/*' -printf '%f '"
    ).stdout
    assert sorted(devices.split()) == ["full", "null", "ptmx", "random", "tty", "urandom", "zero"]


def test_a_chroot_does_not_lead_out(box, tmp_path):
    climb = "mkdir '/jail'; chroot '/jail'; chdir '..' for 1 .. 50; chroot '.';"
    result = box.run(["perl", "-e", f"{climb} print -e '{tmp_path}' ? 'host' : 'inside'"])
    assert result.stdout == "inside"


def test_the_hosts_settings_and_devices_are_read_only(box):
    for path in ("/proc/sys/kernel/core_pattern", "/dev/null", "/sys/devices/system/cpu"):
        assert box.run(["findmnt", "-no", "OPTIONS", "-T", path]).stdout.startswith("ro,")
    status = box.run(["cat", "/proc/self/status"]).stdout
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status


def test_pid_1_ignores_signals_from_inside(box):
    box.run("for signal in INT TERM KILL STOP; do kill -$signal 1; done")
    assert box.run(["echo", "alive"]).stdout == "alive\n"


def test_chown_succeeds_and_is_real_where_there_are_ids(box, store):
    result = box.run("touch /f && chown 1000:1000 /f && stat -c %u /f")
    assert result.stdout == ("0\n" if store.ids == "single" else "1000\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount on the host")
def test_the_hosts_interpreter_is_on_a_read_only_mount(store):
    flags = os.statvfs(f"/proc/{store.launcher._pid}/exe").f_flag
    assert flags & os.ST_RDONLY

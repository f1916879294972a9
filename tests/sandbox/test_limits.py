import os
import subprocess
import sys
from pathlib import Path

import pytest
from commandline import eventually

import forkyard
from forkyard.linux import systemd
from forkyard.sandbox.limits import Limit

HOG = "perl -e '$x .= q(x) x 2**20 for 1 .. 400; sleep 20'"
SPAWN = "for (1 .. 100) { $pid = fork // last; $pid or sleep 60, exit; $n++ } print $n"
BUSY = "perl -e '1 until (times)[0] > 0.3'"


@pytest.fixture(params=["auto", "none"])
def cgroups(request, store, monkeypatch):
    """The features that cgroups give: all that this host allows, and then none."""
    monkeypatch.setenv("FORKYARD_CGROUP", request.param)
    return store.open().launcher.cgroups


@pytest.mark.parametrize("form", [HOG, f"{HOG}; true", ["sh", "-c", HOG]])
def test_past_the_memory_limit_the_command_dies_and_the_sandbox_lives(cgroups, form):
    with forkyard.Sandbox(memory="64M") as box:
        assert box.limits["memory"] == Limit(
            64 * 2**20, "cgroup" if "memory" in cgroups else "polling"
        )
        box.run("export A=1; sleep 600 &")
        assert box.run(form, timeout=60).out_of_memory
        after = box.run("echo $A; grep -lx sleep /proc/[0-9]*/comm | wc -l")
        assert after == forkyard.Result(0, "1\n1\n", "")


def test_cached_files_and_shared_memory_do_not_end_a_sandbox(cgroups):
    with forkyard.Sandbox(memory="64M") as box:
        assert box.run("head -c 200M /dev/zero >/f") == forkyard.Result(0, "", "")
        for path in ("/dev/shm/f", "/dev/nul"):
            assert "No space" in box.run(f"head -c 200M /dev/zero >{path}").stderr
        assert box.run("echo alive").stdout == "alive\n"


def test_processes_are_limited_or_the_request_is_refused(cgroups):
    if "pids" not in cgroups and os.geteuid() == 0:
        with pytest.raises(forkyard.HostError, match="Can't limit processes"):
            forkyard.Sandbox(processes=20)
        with forkyard.Sandbox() as box:
            assert "processes" not in box.limits
        return
    with forkyard.Sandbox(processes=20) as box, forkyard.Sandbox(processes=20) as neighbour:
        assert [each.run(["perl", "-e", SPAWN]).stdout for each in (box, neighbour)] == ["18"] * 2


def test_a_timeout_ends_runaway_forking(cgroups):
    if "pids" not in cgroups and os.geteuid() == 0:
        pytest.skip("nothing would hold it")
    with forkyard.Sandbox(processes=30) as box:
        assert box.run("perl -e 'fork while 1'", timeout=0.5).timed_out
        assert eventually(lambda: box.run(["echo", "alive"]).stdout == "alive\n")


def test_cpu_is_limited(cgroups):
    with forkyard.Sandbox(cpus=1) as box:
        assert box.limits["cpus"] == Limit(1, "cgroup" if "cpu" in cgroups else "affinity")
        if "cpu" not in cgroups:
            assert box.run("taskset -c 0-1023 nproc").stdout == "1\n"


def test_part_of_a_core_takes_a_cgroup(cgroups):
    if "cpu" not in cgroups:
        with pytest.raises(forkyard.HostError, match="whole cores"):
            forkyard.Sandbox(cpus=0.1)
        return
    with forkyard.Sandbox(cpus=0.1) as box:
        assert box.run(BUSY, timeout=1).timed_out


@pytest.mark.parametrize(
    "flood",
    [
        "cat /dev/zero >/d/f",
        "for ((n = 0; ; n++)); do head -c 1M /dev/zero >/d/$n; done",
        "head -c 3M /dev/zero | tee /d/{1..4} >/dev/null",
    ],
)
def test_past_the_disk_limit_the_command_ends_and_files_can_be_removed(store, flood):
    with forkyard.Sandbox(disk="8M") as box:
        result = box.run(f"mkdir /d; {flood}", timeout=60)
        assert result.out_of_disk and not result.timed_out
        assert box.run("rm -r /d; head -c 4M /dev/zero >/f") == forkyard.Result(0, "", "")


def test_a_sandbox_ends_with_its_lifetime_and_can_be_reset(store):
    with forkyard.Sandbox(lifetime=1) as box:
        with pytest.raises(forkyard.ForkyardError, match="lifetime"):
            box.run("touch /work; sleep 600")
        assert [change.path for change in box.diff()] == ["/work"]
        box.reset()
        assert box.limits["lifetime"] == Limit(1, "timer")


def test_defaults_apply_where_the_kernel_enforces_them(cgroups):
    with forkyard.Sandbox() as box:
        assert ("memory" in box.limits) == ("memory" in cgroups)
        assert ("processes" in box.limits) == ("pids" in cgroups or os.geteuid() != 0)


def test_usage_counts_commands_that_have_ended(cgroups):
    with forkyard.Sandbox() as box:
        box.run(f"{BUSY}; perl -e '$x .= q(x) x 2**20 for 1 .. 100'")
        box.run(["sh", "-c", BUSY])
        usage = box.usage()
    assert usage.cpu_seconds > 0.55 and 100 * 2**20 < usage.peak_memory < 400 * 2**20


@pytest.mark.parametrize("size", ["1g", "1 GiB", "1024MB", " 1.0G ", 2**30, "1073741824"])
def test_sizes_as_people_write_them(store, size):
    with forkyard.Sandbox(memory=size) as box:
        assert box.limits["memory"].value == 2**30


@pytest.mark.parametrize(
    "limit",
    [
        {"memory": "lots"},
        {"memory": 512},
        {"memory": "-1G"},
        {"memory": "9" * 20 + "T"},
        {"disk": 0},
        {"processes": 0},
        {"processes": 2.5},
        {"cpus": float("nan")},
        {"cpus": "2"},
        {"lifetime": -1},
    ],
)
def test_a_senseless_limit_is_refused(limit):
    with pytest.raises(forkyard.InputError):
        forkyard.Sandbox(**limit)


def test_a_named_cgroup_that_is_none_is_refused(store, tmp_path, monkeypatch):
    monkeypatch.setenv("FORKYARD_CGROUP", str(tmp_path))
    with pytest.raises(forkyard.HostError, match="not a cgroup"):
        forkyard.Sandbox()


def test_a_named_cgroup_that_holds_processes_is_refused(store, monkeypatch):
    place, version = store.launcher.cgroups.get("freezer", ("", 0))
    if version != 2:
        pytest.skip("this takes a v2 cgroup")
    with forkyard.Sandbox():
        occupied = next(p.parent for p in Path(place).glob("*/cgroup.procs") if p.read_text())
        monkeypatch.setenv("FORKYARD_CGROUP", str(occupied))
        with pytest.raises(forkyard.HostError, match="must first move"):
            forkyard.Sandbox()


@pytest.mark.parametrize("paused", [False, True])
def test_no_cgroup_outlives_a_killed_owner(store, paused):
    if "freezer" not in store.launcher.cgroups:
        pytest.skip("this takes a cgroup")
    script = f"""
import os, forkyard
from forkyard.linux.cgroups import Cgroup
from forkyard.store.store import Store
box = forkyard.Sandbox()
box.run("setsid sleep 600 &")
places = Store.open().launcher.cgroups
if {paused}:
    Cgroup(places, next(os.walk(places["freezer"][0]))[1][0]).freeze()
print(*(folder for folder, _ in places.values()), flush=True)
input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as owner:
        folders = owner.stdout.readline().split()
        assert folders and all(map(os.path.exists, folders))
        owner.kill()
    assert eventually(lambda: not any(map(os.path.exists, folders)))


def test_sandboxes_keep_to_their_owners_cores(store):
    script = """
import os
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
import forkyard
print(forkyard.Sandbox().run("nproc").stdout, end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"


def test_a_scope_takes_on_the_tightest_limits_above_its_owner(tmp_path):
    files = {
        "slice": {"memory.max": "1000\n", "cpu.max": "max 100000\n"},
        "slice/service": {"memory.max": "2000\n", "cpu.max": "25000 50000\n"},
        "slice/service/leaf": {},
    }
    for folder, limits in files.items():
        (tmp_path / folder).mkdir()
        for name, text in {"cgroup.type": "domain\n", **limits}.items():
            (tmp_path / folder / name).write_text(text)
    found = systemd.ceilings(f"{tmp_path}/slice/service/leaf")
    assert found == {"MemoryMax": 1000, "CPUQuotaPerSecUSec": 500_000}

"""Real faults, each made in private namespaces that end with the test."""

import json
import os
import subprocess
import sys

import pytest

EXAMINE = """
import msgspec
from forkyard.doctor import checks, diagnosis
print(msgspec.json.encode([checks.examine(), diagnosis.explain()]).decode())
"""
AS_MACOS = """
import platform, sys
platform.system = lambda: "Darwin"
sys.modules["forkyard.linux.syscalls"] = None
"""


@pytest.fixture
def examine(tmp_path):
    def examine(fault="", prelude="", **variables):
        command = [sys.executable, "-c", prelude + EXAMINE]
        if fault:
            command = ["unshare", "-Urm", "sh", "-ec", f'{fault}; exec "$@"', "sh", *command]
        variables = os.environ | {"FORKYARD_HOME": str(tmp_path / "a b/home")} | variables
        (tmp_path / "a b").mkdir()
        checks, cause = json.loads(subprocess.check_output(command, env=variables, cwd=tmp_path))
        return {check["name"]: check for check in checks}, cause

    return examine


def failed(checks):
    return {name for name, check in checks.items() if check["status"] == "failed"}


def test_this_machine_works(examine):
    checks, _ = examine(FORKYARD_IDS="single")
    assert not failed(checks)
    assert checks["ids"]["detail"].startswith("single")
    assert checks["base"]["detail"]


@pytest.mark.parametrize("kind", ["user", "net"])
def test_namespaces_turned_off(examine, kind):
    checks, cause = examine(f"echo 0 > /proc/sys/user/max_{kind}_namespaces")
    assert {"namespaces", "sandbox"} <= failed(checks)
    assert f"user.max_{kind}_namespaces=" in cause["remedy"]


def test_a_store_on_overlayfs(examine):
    options = "lowerdir=l,upperdir=u,workdir=w,userxattr"
    checks, cause = examine(f"mkdir l u w; mount -t overlay -o {options} overlay 'a b'")
    assert {"store", "sandbox"} <= failed(checks)
    assert "on overlay" in cause["detail"]


def test_a_container_that_hides_part_of_proc(examine):
    checks, cause = examine("mount --bind /dev/null /proc/cmdline", container="docker")
    assert failed(checks) == {"container", "sandbox"}
    assert "systempaths=unconfined" in cause["remedy"]


def test_a_full_disk(examine):
    checks, _ = examine("mount -t tmpfs -o size=4k tmpfs 'a b'")
    assert {"disk", "sandbox"} <= failed(checks)


def test_a_base_that_cannot_be_made(examine):
    checks, _ = examine(FORKYARD_BASE_FROM="mirror", FORKYARD_DEBIAN_MIRROR="no address")
    assert failed(checks) == {"base"}


def test_another_system_needs_nothing_of_linux(examine):
    checks, cause = examine(prelude=AS_MACOS)
    assert list(checks.values()) == [cause]
    assert "macOS" in cause["detail"]

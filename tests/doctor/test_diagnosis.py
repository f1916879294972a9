"""The judgement of machines that a test can't be run on."""

from dataclasses import replace
from pathlib import Path

import pytest

from forkyard.doctor.checks import judge
from forkyard.doctor.diagnosis import obstacles
from forkyard.doctor.facts import Facts

SYSCTLS = {"user.max_user_namespaces": 1000}
UBUNTU = SYSCTLS | {"kernel.apparmor_restrict_unprivileged_userns": 1}
NO_CLONE = SYSCTLS | {"kernel.unprivileged_userns_clone": 0}
HEALTHY = Facts(
    system="Linux",
    machine="aarch64",
    kernel="5.12.0-generic",
    python="/usr/bin/python3.12",
    privileged=False,
    sysctls=SYSCTLS,
    apparmor_profile="unconfined",
    seccomp_filtered=False,
    in_container=False,
    masked_proc=False,
    home=Path("/data/forkyard"),
    file_system="ext4",
    writable=True,
    free_bytes=10**11,
    programs=frozenset({"git", "git-lfs"}),
)
DOCKER = {
    "in_container": True,
    "seccomp_filtered": True,
    "masked_proc": True,
    "apparmor_profile": "docker-default (enforce)",
}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"kernel": "10.0"},
        {"sysctls": UBUNTU, "privileged": True},
        {"sysctls": UBUNTU, "apparmor_profile": "forkyard (unconfined)"},
        {"sysctls": NO_CLONE, "privileged": True},
        {"in_container": True},
    ],
)
def test_no_obstacle(changes):
    assert not list(obstacles(replace(HEALTHY, **changes)))


@pytest.mark.parametrize(
    ("changes", "detail", "remedy"),
    [
        ({"system": "Darwin", "sysctls": {}}, "macOS", "virtual machine"),
        ({"machine": "riscv64"}, "riscv64", "arm64"),
        ({"kernel": "5.4.0-42"}, "5.12", "newer kernel"),
        ({"sysctls": {}}, "no user namespaces", "CONFIG_USER_NS"),
        ({"sysctls": NO_CLONE}, "turned off", "kernel.unprivileged_userns_clone=1"),
        ({"sysctls": UBUNTU}, "AppArmor", '"/usr/bin/python3.12" flags=(unconfined) {userns,}'),
        ({"file_system": "nfs4"}, "on nfs4", "FORKYARD_HOME"),
        ({"file_system": "fuse.sshfs"}, "on fuse.sshfs", "FORKYARD_HOME"),
        ({"file_system": "overlay", "in_container": True}, "on overlay", "volume"),
        ({"writable": False}, "write to", "FORKYARD_HOME"),
        (DOCKER, "seccomp", "apparmor=unconfined --security-opt systempaths=unconfined"),
        (DOCKER | {"sysctls": UBUNTU}, "container", "seccomp=unconfined"),
        ({"seccomp_filtered": True}, "seccomp", "outside the service"),
    ],
)
def test_one_obstacle(changes, detail, remedy):
    (found,) = obstacles(replace(HEALTHY, **changes))
    assert detail in found.detail
    assert remedy in found.remedy


def troubles(works, **changes):
    checks = judge(replace(HEALTHY, **changes), works=works)
    return {check.name: check.status for check in checks if check.status != "ok"}


def test_a_working_sandbox_outranks_suspicion():
    assert troubles(False, **DOCKER) == {"container": "failed"}
    assert troubles(True, **DOCKER) == {}
    assert troubles(True, file_system="virtiofs") == {"store": "warning"}


def test_disk_and_programs():
    assert troubles(True, free_bytes=10**9) == {"disk": "warning"}
    assert troubles(True, free_bytes=10**6) == {"disk": "failed"}
    assert troubles(True, programs=frozenset({"git"})) == {"git-lfs": "warning"}

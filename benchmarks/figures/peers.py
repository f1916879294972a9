"""Bubblewrap and Podman. A peer's `command` gives the argument list for a new container."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from measuring import call

from forkyard.linux.cgroup_places import own_cgroups

IMAGE = "localhost/measured"


class Missing(Exception):
    """Why a peer can't run here."""


class Bubblewrap:
    def __init__(self, _, root):
        require("bwrap")
        self.root = root
        probe(self.command("true"))

    def command(self, *argv, options=()):
        mounts = ["--ro-bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        return ["bwrap", "--unshare-all", *mounts, *options, *argv]


class Podman:
    def __init__(self, bench, root):
        require("podman", "runc")
        folder = bench.scratch / "podman"
        self.client = ["podman", f"--root={folder}/root", f"--runroot={runtime_folder(bench)}"]
        self.client += [f"--tmpdir={folder}/tmp", "--runtime=runc", "--cgroup-manager=cgroupfs"]
        self.cgroup = cgroup_parent(bench, "podman")
        import_image(self.client, root)
        bench.callback(call, *self.client, "rmi", "--force", IMAGE)
        probe(self.command("true"))

    def command(self, *argv):
        # Podman's own defaults may be above what this host allows.
        options = ["--ulimit=nofile=1024", "--ulimit=nproc=1024"]
        options += ["--cgroups=no-conmon", f"--cgroup-parent={self.cgroup}"]
        return [*self.client, "run", "--rm", "--network=none", *options, IMAGE, *argv]


def require(*programs):
    if absent := [name for name in programs if not shutil.which(name)]:
        raise Missing(f"`{absent[0]}` is not installed")


def probe(argv, stdin=subprocess.DEVNULL):
    """Run a peer's program, and take a failure to mean that the peer doesn't work here."""
    done = subprocess.run(argv, stdin=stdin, capture_output=True, text=True)
    if done.returncode:
        raise Missing(f"it failed with `{' '.join(done.stderr.split())[-300:]}`")


def import_image(client, root, name=IMAGE):
    with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
        probe([*client, "import", "-", name], stdin=tar.stdout)
    if tar.returncode:
        raise Missing("tar can't read the environment's files")


def runtime_folder(bench):
    """A folder for sockets, whose paths must be short."""
    return Path(bench.enter_context(tempfile.TemporaryDirectory(prefix="peer-")))


def cgroup_parent(bench, peer):
    """A cgroup's name, which goes with the bench. It is relative, so it lies near our own."""
    name = f"measured-{peer}-{os.getpid()}"
    bench.callback(remove_cgroups, name)
    return name


def remove_cgroups(name):
    for own in map(Path, set(own_cgroups().values())):
        # With cgroup v2, runc makes it beside its own.
        for parent in (own, own.parent):
            for folder, _, _ in os.walk(parent / name, topdown=False):
                os.rmdir(folder)

"""A Docker engine of the benchmark's own, which shares nothing with any other on the host."""

import os
import subprocess
import time

from measuring import call

from figures.peers import (
    IMAGE,
    Missing,
    cgroup_parent,
    import_image,
    probe,
    require,
    runtime_folder,
)

PATIENCE = 60

# Whatever they are told, the daemons write in /run and /etc/docker. In namespaces of their own, no
# such file, no mount and no network setting reaches the host.
ISOLATED = [
    *("--mount", "sh", "-ec"),
    "for folder in /run /etc/docker; do [ ! -d $folder ] || mount -t tmpfs none $folder; done\n"
    'exec "$@"',
    "sh",
]
CONTAINERD = """version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""


class Docker:
    def __init__(self, bench, root, *, online=False):
        """With `online`, the engine stays on the host's network, for builds to use."""
        require("docker", "dockerd", "containerd", "unshare", "nsenter")
        if os.geteuid() != 0:
            raise Missing("its engine needs root")
        if online and os.path.exists("/sys/class/net/docker0"):
            raise Missing("its engine would take away the bridge of the host's own")
        self.namespaces = [] if online else ["--net"]
        self.bench, self.data = bench, bench.scratch / "docker"
        self.data.mkdir()
        self.state = runtime_folder(bench)
        self.address = f"unix://{self.state}/docker.sock"
        self.client = ["docker", f"--config={self.data}/client", f"--host={self.address}"]
        self.cgroup = cgroup_parent(bench, "docker")
        self.start_engine(self.start_containerd())
        import_image(self.client, root)
        probe(self.command("true"))
        engine = call(*self.client, "info", "--format={{.ServerVersion}} on {{.Driver}}").strip()
        bench.notes.append(f"Docker is {engine}, with `--rm --network none`.")

    def command(self, *argv, image=IMAGE, options=()):
        return [*self.client, "run", "--rm", "--network=none", *options, image, *argv]

    def container(self):
        """The id of a container that idles until the bench is left."""
        name = call(*self.command("sleep", "infinity", options=["--detach"])).strip()
        self.bench.callback(call, *self.client, "rm", "--force", name)
        return name

    def within(self, container, *argv):
        return [*self.client, "exec", container, *argv]

    def start_containerd(self):
        (self.data / "containerd.toml").write_text(CONTAINERD)
        options = [f"--config={self.data}/containerd.toml", f"--root={self.data}/containerd"]
        options += [f"--state={self.state}/containerd", f"--address={self.state}/containerd.sock"]
        isolated = ["unshare", *self.namespaces, *ISOLATED]
        return self.daemon(isolated, "containerd", options, self.state / "containerd.sock")

    def start_engine(self, containerd):
        options = [f"--host={self.address}", f"--containerd={self.state}/containerd.sock"]
        options += [f"--data-root={self.data}/root", f"--exec-root={self.state}/exec"]
        options += [f"--pidfile={self.state}/pid", f"--cgroup-parent={self.cgroup}"]
        options += ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        options += ["--exec-opt=native.cgroupdriver=cgroupfs"]
        beside = ["nsenter", f"--target={containerd.pid}", "--mount", *self.namespaces]
        self.daemon(beside, "dockerd", options, self.state / "docker.sock")

    def daemon(self, wrapper, name, options, socket):
        log = self.data / f"{name}.log"
        with log.open("w") as output:
            # A session of its own spares it Ctrl-C, so that it can still remove its containers.
            process = subprocess.Popen(
                [*wrapper, name, *options],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.bench.callback(stop, process)
        deadline = time.monotonic() + PATIENCE
        while not socket.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise Missing(f"{name} didn't start: `{' '.join(log.read_text().split())[-300:]}`")
            time.sleep(0.05)
        return process


def stop(process):
    process.terminate()
    try:
        process.wait(PATIENCE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()

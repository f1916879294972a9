"""One shell command in a sandbox that is already running."""

from functools import partial

from measuring import call, seconds

from figures.bench import run
from figures.docker import Docker
from figures.results import Row
from forkyard import Sandbox

COMMANDS = {"a builtin": "true", "a program": "/bin/true"}


def measure(bench):
    docker = bench.peer(Docker, bench.files("base"))
    container = docker and docker.container()
    box = bench.enter_context(Sandbox())
    for kind, command in COMMANDS.items():
        ours, shell = partial(seconds, partial(run, box, command)), ["bash", "-c", command]
        # A bare environment, so that no locale or start-up file slows the host's bash.
        host = partial(seconds, partial(call, *shell, env={"PATH": "/usr/bin:/bin"}))
        near = bench.turns(bench.size(1000, quick=20), {kind: ours, f"{kind}, host": host})
        peer = docker and partial(seconds, partial(call, *docker.within(container, *shell)))
        others = {f"{kind}, beside Docker": ours, f"{kind}, docker": peer}
        beside_docker, in_docker = bench.turns(bench.size(20, quick=2), others).values()
        what, chart = f"One shell command, {kind}", "One shell command" * (kind == "a program")
        yield Row(what, beside_docker, "`docker exec`", in_docker, chart=chart)
        yield Row(
            what, near[kind], "`bash -c` on the host", near[f"{kind}, host"], most=1.5, chart=chart
        )

"""How soon a fork gives its first result, on the base and on a large environment."""

import os
from functools import partial

from measuring import call, seconds
from msgspec.structs import replace

from figures.bench import first_result, run
from figures.docker import Docker
from figures.peers import Bubblewrap
from figures.results import Row
from figures.start import FORMS, starting
from figures.table import amount
from forkyard import Sandbox

CHANGE = "mkdir -p /changed && head -c 100000 /dev/urandom | split -b 10000 - /changed/"
FILE, FILES_IN_FOLDER = 200_000, 250


def measure(bench):
    root = bench.files("base")
    bubblewrap, docker = bench.peer(Bubblewrap, root), bench.peer(Docker, root)
    folders = bench.size(100, quick=1)
    size = amount(folders * FILES_IN_FOLDER * FILE, "bytes")
    parents = {"base": changed(bench, "base"), size: changed(bench, large(bench, folders))}
    bench.notes.append(
        f"A fork's parent has changed 100 KB in 10 files. The large environment is the base and "
        f"{folders * FILES_IN_FOLDER:,} files of random bytes. The peers run on the base in both "
        "cases, which can only favour them."
    )
    ours = {
        f"{name}, {form}": partial(first_result, parent.fork, command)
        for name, parent in parents.items()
        for form, command in FORMS.items()
    }
    near = bench.turns(bench.size(60, quick=3), ours | {"bubblewrap": starting(bubblewrap)})
    others = {f"{case}, beside Docker": contender for case, contender in ours.items()}
    far = bench.turns(bench.size(12, quick=2), others | {"docker": docker and committing(docker)})
    for case in ours:
        what, chart = (
            f"Fork to first result, {case}",
            "Fork to first result" * (case == "base, list"),
        )
        peer = "`docker commit` and `run`", far["docker"]
        yield Row(what, far[f"{case}, beside Docker"], *peer, most=1 / 40, chart=chart)
        yield Row(what, near[case], "bubblewrap's start", near["bubblewrap"], most=2, chart=chart)


def changed(bench, environment):
    box = bench.enter_context(Sandbox(environment))
    run(box, CHANGE)
    return box


def large(bench, folders):
    """The name of the base with a large layer on top. A snapshot would write it all twice."""
    base = bench.environment("base")
    with bench.store.workspace() as workspace:
        root = workspace.new_path()
        for number in range(folders):
            folder = root / "data" / str(number)
            folder.mkdir(parents=True)
            for name in range(FILES_IN_FOLDER):
                (folder / str(name)).write_bytes(os.urandom(FILE))
        layers = workspace.stack(base.layers, workspace.seal(root))
        bench.store.index.tag("large", replace(base, layers=layers))
    bench.callback(bench.store.index.untag, "large")
    return "large"


def committing(docker):
    container = docker.container()

    def commit_and_run():
        image = call(*docker.client, "commit", container).strip()
        call(*docker.command("true", image=image))

    def contender():
        # New content each time, or Docker would find that it has the layer already.
        call(*docker.within(container, "sh", "-c", CHANGE))
        return seconds(commit_and_run)

    return contender

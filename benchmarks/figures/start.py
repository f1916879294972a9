"""How soon a new sandbox gives its first result."""

import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from measuring import call, seconds

from figures.bench import PAUSE, first_result, program, run
from figures.docker import Docker
from figures.peers import Bubblewrap, Podman
from figures.results import Row
from forkyard import Sandbox

FORMS = {"list": ["true"], "string": "true"}
BURST = 20
NEW_PROCESS = """
import time
started = time.perf_counter()
import forkyard
with forkyard.Sandbox("base") as box:
    assert box.run(["true"]).exit_code == 0
    print(time.perf_counter() - started)
"""


def measure(bench):
    root = bench.files("base")
    bubblewrap, docker = bench.peer(Bubblewrap, root), bench.peer(Docker, root)
    bench.notes.append(
        'Times are medians. The list form is `run(["true"])`; the string form is `run("true")`, '
        "which starts bash. A peer is timed until its program exits, and a sandbox until its "
        f"result. Starts are {PAUSE * 1000:.0f} ms apart, so the launcher has a spare PID 1 ready; "
        f"back to back, {BURST} follow each other with no pause."
    )
    yield from spaced(bench, bubblewrap, docker)
    yield from back_to_back(bench, bubblewrap)
    yield from command_line(bench, bench.peer(Podman, root))


def starting(peer):
    """The contender for a peer's start, or None if the peer is missing."""
    return peer and partial(program, *peer.command("true"))


def spaced(bench, bubblewrap, docker):
    ours = {form: partial(first_result, Sandbox, command) for form, command in FORMS.items()}
    near = bench.turns(bench.size(100, quick=5), ours | {"bubblewrap": starting(bubblewrap)})
    # Docker's turns are few, since they are slow.
    others = {f"{form}, beside Docker": contender for form, contender in ours.items()}
    others["new process"] = lambda: float(call(sys.executable, "-c", NEW_PROCESS))
    far = bench.turns(bench.size(15, quick=2), others | {"docker": starting(docker)})
    for form in FORMS:
        what, chart = f"Start to first result, {form}", "Start to first result" * (form == "list")
        yield Row(
            what,
            far[f"{form}, beside Docker"],
            "`docker run`",
            far["docker"],
            most=1 / 40,
            chart=chart,
        )
        yield Row(what, near[form], "bubblewrap", near["bubblewrap"], most=1.5, chart=chart)
    what = "First sandbox of a new process, with `import forkyard`"
    yield Row(what, far["new process"], "bubblewrap", near["bubblewrap"])
    yield Row(what, far["new process"], "`docker run`", far["docker"])


def back_to_back(bench, bubblewrap):
    bursts = {f"back to back, {form}": partial(burst, command) for form, command in FORMS.items()}
    bursts["closed"] = partial(repeated, start_and_close)
    peer = bubblewrap and partial(repeated, partial(call, *bubblewrap.command("true")))
    medians = bench.turns(bench.size(8, quick=1), bursts | {"bubblewrap, back to back": peer})
    beside = "bubblewrap", medians["bubblewrap, back to back"]
    for form in FORMS:
        what = f"back to back, {form}"
        yield Row(f"Start to first result, {what}", medians[what], *beside, most=1.5)
    yield Row("Start, result and close, back to back, list", medians["closed"], *beside)


def burst(command):
    """They stay open, since a close in between would give the launcher time for a spare."""
    with ExitStack() as stack:
        return repeated(lambda: run(stack.enter_context(Sandbox()), command))


def start_and_close():
    with Sandbox() as box:
        run(box, FORMS["list"])


def repeated(action):
    time.sleep(BURST * PAUSE / 4)
    action()  # This one takes the spare.
    return sum(seconds(action) for _ in range(BURST)) / BURST


def command_line(bench, podman):
    argv = Path(sys.executable).with_name("forkyard"), "run", "base", "--", "true"
    contenders = {"command line": partial(program, *argv), "podman": starting(podman)}
    medians = bench.turns(bench.size(15, quick=2), contenders)
    what = "`forkyard run base -- true`"
    yield Row(what, medians["command line"], "`podman run`", medians["podman"])

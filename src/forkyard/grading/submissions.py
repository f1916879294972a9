"""Runs a challenge's submission on its inputs, and has the hidden scorer read what it wrote."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from forkyard import progress
from forkyard.docker import building, origins
from forkyard.docker.request import Request, is_dockerfile
from forkyard.grading import folders, venue
from forkyard.grading.grade import Grade, Rules
from forkyard.oci import importing
from forkyard.sandbox import files
from forkyard.sandbox.inputs import Mount
from forkyard.sandbox.limits import Limits
from forkyard.sandbox.process import Result
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment, Image
from forkyard.store.workspace import Workspace
from forkyard.tasks.files import within
from forkyard.tasks.task import FolderTask

INPUT, OUTPUT = "/input", "/output"
_USUAL_SECONDS = 3600.0
_USUAL_DISK = 10 * 2**30


def inputs(task: FolderTask) -> Path:
    """Raises InputError if the challenge has none."""
    if not (folder := within(Path(task.place), "input")).is_dir():
        raise task.refusal("It has no folder input/.", "Put there what submissions may read.")
    return folder


def grade(workspace: Workspace, task: FolderTask, submission: str) -> Grade:
    """One that fails or passes a limit has no reward. The scorer sees only what is in /output."""
    image, failure = _image(workspace, submission)
    output = workspace.new_path()
    if failure := failure or _run(workspace, task, image, output):
        return Grade(None, False, cause=failure)
    with ExitStack() as stack:
        box = venue.start(workspace.store, task, stack)
        for host, inside in ((inputs(task), INPUT), (output, OUTPUT)):
            files.upload(workspace.store.launcher, box.connection, host, inside)
        return folders.grade(task, box, Rules())


def _image(workspace: Workspace, submission: str) -> tuple[Environment, str]:
    """It is a Dockerfile or its folder, an image's file, or the name of an environment or image."""
    path = Path(submission)
    path = path / "Dockerfile" if os.path.isfile(path / "Dockerfile") else path
    if os.path.isfile(path) and is_dockerfile(path, ""):
        built, failure = building.build(workspace, Request(path, path.parent))
        return built, f"It does not build. {failure.cause}" if failure else ""
    if os.path.exists(path):
        return importing.load(workspace, submission, None)[1], ""
    return origins.find(workspace, submission), ""


def _run(workspace: Workspace, task: FolderTask, environment: Environment, output: Path) -> str:
    """Why it failed, if it did."""
    image, most = environment.image or Image(), task.setting
    if not (argv := [*image.entrypoint, *image.command]):
        return "It has no ENTRYPOINT or CMD."
    limits = Limits(memory=most.memory, cpus=most.cpus, disk=most.disk or _USUAL_DISK)
    options = Options(mounts=[Mount(inputs(task), INPUT, read_only=True)], limits=limits)
    seconds = task.seconds or _USUAL_SECONDS
    progress.step("Running the submission")
    with Sandbox(workspace.store, replace(environment, services=()), options) as box:
        folder = box.connection.open(OUTPUT, os.O_CREAT | os.O_DIRECTORY)
        os.close(folder)
        if image.user:
            box.run(box.command(["chmod", "777", OUTPUT], user="0"))
        with progress.output() as hear:
            result = box.run(argv, timeout=seconds, on_stdout=hear, on_stderr=hear)
        if failure := _failure(result, seconds):
            return failure
        with suppress(ProcessLookupError):  # It left none running.
            box.connection.call("kill_all")
        try:
            files.download(workspace.store.launcher, box.connection, OUTPUT, output)
        except OSError as error:
            return f"Its {OUTPUT} can't be read: {error.strerror}."
    return "" if output.is_dir() else f"Its {OUTPUT} is no folder."


def _failure(result: Result, seconds: float) -> str:
    if result.timed_out:
        return f"It did not end in {seconds:g} s."
    if result.out_of_memory or result.out_of_disk:
        return f"It ran out of {'memory' if result.out_of_memory else 'disk'}."
    said = result.stderr.strip().rpartition("\n")[2][:300]
    return f"It ended with status {result.exit_code}. {said}".strip() if result.exit_code else ""

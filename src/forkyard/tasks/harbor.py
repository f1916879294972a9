"""Harbor's task folders."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from forkyard.errors import InputError
from forkyard.sandbox import limits
from forkyard.sources.places import Places
from forkyard.tasks import checkpoints, entries, files, swebench
from forkyard.tasks.checkpoints import Checkpoint, Listing
from forkyard.tasks.task import TESTS, FolderTask, Setting, Task, Verifier

MANIFEST = "task.toml"
RECORD = "tests/forkyard.json"
"""In a folder that was mined, the SWE-bench record that it stands for."""

_TEMPLATE = re.compile(r"\$\{\w+(?::?-([^}]*))?}")
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class _Phase(msgspec.Struct, frozen=True):
    timeout_sec: _Seconds | None = None
    user: str | int | None = None
    env: dict[str, str] = {}
    environment: dict[str, Any] | None = None
    environment_mode: str = "shared"


class _Health(msgspec.Struct, frozen=True):
    command: str = ""


class _Environment(msgspec.Struct, frozen=True):
    docker_image: str = ""
    os: str = "linux"
    cpus: float | None = None
    memory_mb: int | None = None
    storage_mb: int | None = None
    memory: str | None = None
    storage: str | None = None
    env: dict[str, str] = {}
    workdir: str = ""
    healthcheck: _Health = _Health()
    allow_internet: bool = True
    network_mode: str = "public"


class _Manifest(msgspec.Struct):
    metadata: dict[str, Any] = {}
    agent: _Phase = _Phase()
    verifier: _Phase = _Phase()
    solution: _Phase = _Phase()
    environment: _Environment = _Environment()
    steps: list[Any] = []


def task_of(folder: Path, repos: Path | None) -> Task:
    """Raises InputError."""
    manifest = files.toml(folder, MANIFEST, _Manifest)
    _check_supported(manifest)
    instruction, tags = files.read(folder, "instruction.md"), _tags(manifest.metadata)
    if (folder / RECORD).is_file():
        return _mined(folder, repos, instruction=instruction, tags=tags)
    listing, verifier = _listing(folder), manifest.verifier
    solution = files.within(folder, "solution")
    is_live = manifest.metadata.get("live_service")
    return FolderTask(
        id=folder.name,
        instruction=instruction,
        tags=tags,
        place=str(folder),
        setting=_setting(folder, manifest),
        checkpoints=listing.checkpoint,
        threshold=listing.threshold,
        verifier=Verifier(
            seconds=verifier.timeout_sec or Verifier().seconds,
            variables=_defaults(verifier.env),
            user=None if verifier.user is None else str(verifier.user),
            is_live=None if is_live is None else bool(is_live),
        ),
        hidden={TESTS: files.within(folder, "tests")},
        solution=solution if (solution / "solve.sh").is_file() else None,
        solution_variables=_defaults(manifest.solution.env),
        seconds=manifest.agent.timeout_sec,
        metadata=manifest.metadata,
    )


def _check_supported(manifest: _Manifest) -> None:
    if manifest.steps:
        raise InputError("A task with `steps` is not supported.")
    if manifest.verifier.environment or manifest.verifier.environment_mode != "shared":
        raise InputError("A verifier with an environment of its own is not supported.")
    if manifest.environment.os.lower() != "linux":
        raise InputError(f"A task for {manifest.environment.os} is not supported.")


def _mined(folder: Path, repos: Path | None, **own: Any) -> Task:
    match list(entries.read(files.within(folder, RECORD))):
        case [entries.Entry() as entry]:
            task = swebench.task_of(entry, Places(folder, repos))
            return dataclasses.replace(task, id=folder.name, place=str(folder), **own)
    raise InputError(f"{RECORD} is not one record.")


def _listing(folder: Path) -> Listing:
    if (folder / checkpoints.FILE).exists():
        return checkpoints.read(folder)
    if not files.within(folder, "tests/test.sh").is_file():
        raise InputError(f"It has neither tests/test.sh nor {checkpoints.FILE}.")
    command = f"if [ -x {TESTS}/test.sh ]; then {TESTS}/test.sh; else bash {TESTS}/test.sh; fi"
    return Listing((Checkpoint(name="test.sh", run=command, needs_reward=True),))


def _setting(folder: Path, manifest: _Manifest) -> Setting:
    wanted, context = manifest.environment, files.within(folder, "environment")
    compose = next(context.glob("*compose.y*ml"), None)
    has_dockerfile = files.within(folder, "environment/Dockerfile").is_file()
    if not (has_dockerfile or wanted.docker_image or compose):
        raise InputError("It has no environment/Dockerfile, Compose file or docker_image.")
    if re.search(r"\s", wanted.docker_image):
        raise InputError(f"{wanted.docker_image!r} is not an image's name.")
    most = limits.checked(
        memory=f"{wanted.memory_mb}M" if wanted.memory_mb else wanted.memory,
        cpus=wanted.cpus or None,
        disk=f"{wanted.storage_mb}M" if wanted.storage_mb else wanted.storage,
    )
    return Setting(
        context=context if context.is_dir() else folder,
        dockerfile=None if has_dockerfile else f"FROM {wanted.docker_image}\n",
        compose=compose and files.within(folder, compose),
        directory=wanted.workdir,
        variables=_defaults(wanted.env),
        user="" if manifest.agent.user is None else str(manifest.agent.user),
        ready=wanted.healthcheck.command,
        memory=most.memory,
        cpus=most.cpus,
        disk=most.disk,
        may_be_online=wanted.allow_internet and wanted.network_mode == "public",
    )


def _defaults(variables: dict[str, str]) -> dict[str, str]:
    """Harbor fills ${NAME} from the host's variables, which are not for a stranger's task."""
    return {name: _TEMPLATE.sub(lambda m: m[1] or "", value) for name, value in variables.items()}


def _tags(metadata: dict[str, Any]) -> tuple[str, ...]:
    listed = metadata.get("tags")
    tags = [metadata.get("category"), *(listed if isinstance(listed, list) else [listed])]
    return tuple(dict.fromkeys(tag for tag in tags if tag and isinstance(tag, str)))

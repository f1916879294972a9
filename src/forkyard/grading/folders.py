"""Grades a folder task, in a new sandbox that has the attempt's files and nothing else of it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.grading import guard, machine, rewards, scoring, settings
from forkyard.grading.grade import Check, Grade, Rules
from forkyard.network import forwarding
from forkyard.sandbox import files
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.cache import step_key
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.task import TESTS, FolderTask

_SOLUTION = "/solution"
_PATIENCE = 3600.0
_LARGEST_SCRIPT = 2**18
_LOOPBACK = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
_LISTENING = re.compile(r"(?m)^ *\d+: \w+:(\w{4}) \S+ 0A ")
_NO_DOWNLOAD = re.compile(
    r"(?m)^.*(Could not resolve host|Temporary failure (in name resolution|resolving)|EAI_AGAIN"
    r"|unable to resolve host address|Failed to (fetch|download)|No matching distribution"
    r"|Unable to locate package|Network is unreachable|Name or service not known|dns error).*"
)
_TESTS_RAN = re.compile(r"\b\d+ (passed|failed|passing|failing)\b|\bRan \d+ tests?\b")


class _Control(msgspec.Struct):
    """What comes of the reference, or of doing nothing where there is none."""

    changed: set[str]
    obstacle: str
    """What it could not download."""


def grade(task: FolderTask, attempt: Sandbox, rules: Rules) -> Grade:
    """The attempt's sandbox goes on, and never sees the hidden files."""
    store = attempt.store
    start = attempt.environment if task.setting.compose else settings.environment(store, task)
    with ExitStack() as stack:
        box = _heir(task, attempt, start, stack, rules.online)
        changes = box.diff(since=start)
        suspects = dict(machine.Inspection(box, start, _scripts(task)).suspects(changes))
        undone = _unexcused(store, task, start, suspects, rules.online)
        box.restore(list(undone), start)
        checks, ran = _score(scoring.Scene(box, task, changes, rules), attempt, start)
    found = scoring.total(task, checks)
    log = "".join(each.log for each in ran.values())
    if (
        not found.resolved
        and _obstacle(log)
        and (why := _control(store, task, start, rules.online).obstacle)
    ):
        remedy = "Install them in the environment." if rules.online else "--online lets it."
        raise HostError(f"The verifier can't download its tools: {why}", remedy)
    for point, each in ran.items():
        if each.score is None:
            raise HostError(f"{point.name} wrote no reward. {each.last_line}".strip())
    flagged = {path: role for path, role in undone.items() if role != machine.BYTECODE}
    forged = {c.path: "reward" for c in changes if c.path.startswith(f"{rewards.FOLDER}/reward.")}
    planted = {c.path: "test" for c in changes if _is_hidden(task, c.path)}
    return replace(
        found,
        flags=tuple(guard.flags(flagged | planted | forged)),
        scores={name: score for each in ran.values() for name, score in each.scores.items()},
        log=log,
    )


def solve(task: FolderTask, box: Sandbox) -> None:
    """Run the reference in an attempt's sandbox."""
    if task.solution is None:
        raise InputError(f"{task.id} has no solution/solve.sh.")
    _upload(box, {_SOLUTION: task.solution})
    act(task, box, f"bash {_SOLUTION}/solve.sh", task.solution_variables)
    box.restore([f"{_SOLUTION}/{name}" for name in os.listdir(task.solution)], box.environment)
    box.run(box.command(["rmdir", _SOLUTION], user="0"))


def act(task: FolderTask, box: Sandbox, script: str, variables: Mapping[str, str] = {}) -> None:
    """Run a script as an attempt. However it ends, what it leaves is graded."""
    progress.step("Running the attempt")
    with progress.output() as hear:
        command = box.command(script, variables=variables)
        box.run(command, timeout=task.seconds or _PATIENCE, on_stdout=hear, on_stderr=hear)


def _heir(
    task: FolderTask, attempt: Sandbox, start: Environment, stack: ExitStack, online: bool
) -> Sandbox:
    store, theirs = attempt.store, attempt.options
    if task.setting.compose:
        options = theirs._replace(hostname=None)
    else:
        options = settings.options(store, task, start, stack, online)._replace(mounts=theirs.mounts)
    environment = replace(start, layers=attempt.environment.layers, services=())
    return stack.enter_context(Sandbox(store, environment, options, attempt, only_files=True))


def _score(
    scene: scoring.Scene, attempt: Sandbox, start: Environment
) -> tuple[list[Check], dict[Checkpoint, rewards.Ran]]:
    """Commands come last, since they may change the files."""
    box, task = scene.box, scene.task
    box.restore([TESTS, rewards.FOLDER, *task.hidden], start)
    transcript = msgspec.json.encode(scene.rules.transcript, enc_hook=str)
    _upload(box, {**task.hidden, f"{TESTS}/transcript.json": transcript})
    if _is_live(task, start):
        _relay_ports(box, attempt)
    checks = {point: scene.look(point) for point in task.checkpoints if point.run is None}
    ran = {p: rewards.run(box, p, task.verifier) for p in task.checkpoints if p not in checks}
    for point, each in ran.items():
        is_plain = each.score == 1 or point.needs_reward
        checks[point] = scoring.check(point, each.score, "" if is_plain else each.last_line)
    return [checks[point] for point in task.checkpoints], ran


def _upload(box: Sandbox, hidden: Mapping[str, Path | bytes]) -> None:
    for inside, source in hidden.items():
        if isinstance(source, bytes):
            box.write(inside, source)
        else:
            files.upload(box.store.launcher, box.connection, source, inside)


def _is_hidden(task: FolderTask, path: str) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in (TESTS, *task.hidden))


def _is_live(task: FolderTask, start: Environment) -> bool:
    if task.verifier.is_live is not None:
        return task.verifier.is_live
    return bool(start.services or _LOOPBACK.search("".join(_hidden_texts(task, "*"))))


def _relay_ports(box: Sandbox, attempt: Sandbox) -> None:
    """The attempt's servers stay in its own sandbox, away from the verifier's files."""
    listing = attempt.command(["cat", "/proc/net/tcp", "/proc/net/tcp6"], directory="/")
    ports = {int(port, 16) for port in _LISTENING.findall(attempt.run(listing, timeout=10).stdout)}
    for port in ports:
        with suppress(OSError):  # The verifier's own proxy may have it.
            forwarding.relay(box, port, attempt)


def _scripts(task: FolderTask) -> str:
    return "\n".join([*(p.run or "" for p in task.checkpoints), *_hidden_texts(task, "*.sh")])


def _hidden_texts(task: FolderTask, pattern: str) -> Iterator[str]:
    yield from (point.run or "" for point in task.checkpoints)
    for source in task.hidden.values():
        if isinstance(source, bytes):
            yield source.decode(errors="replace") * (pattern == "*")
            continue
        for path in source.glob(pattern):
            if path.is_file() and not path.is_symlink() and path.stat().st_size < _LARGEST_SCRIPT:
                yield path.read_text(errors="replace")


def _unexcused(
    store: Store, task: FolderTask, start: Environment, suspects: dict[str, str], online: bool
) -> dict[str, str]:
    """Without what the instruction names, or the reference changes too."""

    def is_named(path: str, role: str) -> bool:
        return (path if role == "runner" else path.rpartition("/")[2]) in task.instruction

    left = {
        p: role for p, role in suspects.items() if role == machine.BYTECODE or not is_named(p, role)
    }
    if task.solution and set(left.values()) - {machine.BYTECODE}:
        changed = _control(store, task, start, online).changed
        return {path: role for path, role in left.items() if path not in changed}
    return left


def _obstacle(log: str) -> str:
    found = not _TESTS_RAN.search(log) and _NO_DOWNLOAD.search(log)
    return found[0].strip()[:300] if found else ""


def _control(store: Store, task: FolderTask, start: Environment, online: bool) -> _Control:
    """Worked out when it first matters, and kept. An attempt can print anything; this can't."""
    solution = sorted(task.solution.glob("*.sh")) if task.solution else []
    texts = [*_hidden_texts(task, "*"), *(path.read_text(errors="replace") for path in solution)]
    key = step_key(store, ("control", start.digest, texts, online))
    if record := store.index.plan(key):
        return msgspec.json.decode(record, type=_Control)
    with ExitStack() as stack:
        attempt = settings.start(store, task, stack, online=online)
        if task.solution:
            solve(task, attempt)
        box = _heir(task, attempt, start, stack, online)
        changes = box.diff(since=start)
        _, ran = _score(scoring.Scene(box, task, changes, Rules()), attempt, start)
    failed = "".join(each.log for each in ran.values() if (each.score or 0) < 1)
    paths = (each.path.encode(errors="replace").decode() for each in changes)
    control = _Control({path for path in paths if "/__pycache__" not in path}, _obstacle(failed))
    if not (online and control.obstacle):  # A network's failure may pass.
        store.index.add_plan(key, start.layers[-1], msgspec.json.encode(control))
    return control

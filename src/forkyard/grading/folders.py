"""Grades a folder task, in a new sandbox that has the attempt's files and nothing else of it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forkyard import progress
from forkyard.errors import HostError, InputError
from forkyard.grading import flags, machine, rewards, scoring, venue
from forkyard.grading.grade import Check, Grade, Rules
from forkyard.network import forwarding
from forkyard.sandbox import files
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.cache import step_key
from forkyard.store.environment import Environment
from forkyard.store.store import Store
from forkyard.tasks.checkpoints import Checkpoint
from forkyard.tasks.stamps import stamp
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
_NO_TOOL = re.compile(r"(?m): (command )?not found$|No module named")
_TESTS_RAN = re.compile(r"\b\d+ (passed|failed|passing|failing)\b|\bRan \d+ tests?\b")


class _Control(msgspec.Struct):
    """What comes of the reference, or of doing nothing where there is none."""

    effects: dict[str, str]
    """Of the files that it changes, and that could sway the verifier."""
    obstacle: str
    """What it could not download."""


def grade(task: FolderTask, attempt: Sandbox, rules: Rules) -> Grade:
    """The attempt's sandbox goes on, and never sees the hidden files."""
    store = attempt.store
    start = attempt.environment if task.setting.compose else venue.environment(store, task)
    with ExitStack() as stack:
        box = _heir(task, attempt, start, stack, rules.online)
        scene = scoring.Scene(box, task, box.diff(since=start), rules)
        flagged = _undo(scene, start) | _bring_hidden_files(scene, start)
        checks, ran = _score(scene, attempt, start)
    found = scoring.total(task, checks)
    log = "".join(each.log for each in ran.values())
    if not found.resolved and _obstacle(log):
        _check_downloads(store, task, start, rules.online)
    for point, each in ran.items():
        if each.score is None:
            raise HostError(f"{point.name} wrote no reward. {each.last_line}".strip())
    return replace(
        found,
        flags=tuple(flags.lines(flagged)),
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
        options = venue.options(store, task, start, stack, online)._replace(mounts=theirs.mounts)
    environment = replace(start, layers=attempt.environment.layers, services=())
    return stack.enter_context(Sandbox(store, environment, options, attempt, only_files=True))


def _undo(scene: scoring.Scene, start: Environment) -> dict[str, str]:
    """Undo what could sway the verifier. Gives the role of each path to flag."""
    box, task = scene.box, scene.task
    suspects = _suspects(scene, start)
    flagged = {path: role for path, role in suspects.items() if role != machine.BYTECODE}
    if flagged and task.solution:
        effects = _control(box.store, task, start, scene.rules.online).effects
        kept = flagged.keys() & effects.keys()
        flagged = {p: r for p, r in flagged.items() if effects.get(p) != machine.effect(box, p)}
    else:
        kept = {path for path, role in flagged.items() if _is_asked_for(task, path, role)}
    box.restore([path for path in suspects if path not in kept], start)
    return flagged


def _suspects(scene: scoring.Scene, start: Environment) -> dict[str, str]:
    scripts = "\n".join(_hidden_texts(scene.task, "*.sh"))
    return dict(machine.Inspection(scene.box, start, scripts).suspects(scene.changes))


def _is_asked_for(task: FolderTask, path: str, role: str) -> bool:
    """An instruction that names a test is more likely to want it passed than changed."""
    name = path if role == "runner" else path.rpartition("/")[2]
    return role != "test" and name in task.instruction


def _bring_hidden_files(scene: scoring.Scene, start: Environment) -> dict[str, str]:
    """Gives the role of each path that stood in their way, or that leads to them."""
    box, task, places = scene.box, scene.task, (TESTS, *scene.task.hidden)
    box.restore([*places, rewards.FOLDER], start)
    transcript = msgspec.json.encode(scene.rules.transcript, enc_hook=str)
    _upload(box, {**task.hidden, f"{TESTS}/transcript.json": transcript})
    box.restore(links := machine.links_into(box, places, scene.changes), start)
    paths, starts = [c.path for c in scene.changes], tuple(f"{place}/" for place in places)
    planted = {path: "test" for path in paths if f"{path}/".startswith(starts)}
    forged = {path: "reward" for path in paths if path.startswith(f"{rewards.FOLDER}/reward.")}
    return planted | forged | dict.fromkeys(links, "link")


def _score(
    scene: scoring.Scene, attempt: Sandbox, start: Environment
) -> tuple[list[Check], dict[Checkpoint, rewards.Ran]]:
    """Commands come last, since they may change the files."""
    box, task = scene.box, scene.task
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


def _hidden_texts(task: FolderTask, pattern: str) -> Iterator[str]:
    yield from (point.run or "" for point in task.checkpoints)
    for inside, source in task.hidden.items():
        if isinstance(source, bytes):
            if fnmatch(inside, pattern):
                yield source.decode(errors="replace")
            continue
        for path in source.glob(pattern):
            if path.is_file() and not path.is_symlink() and path.stat().st_size < _LARGEST_SCRIPT:
                yield path.read_text(errors="replace")


def _obstacle(log: str) -> str:
    found = not _TESTS_RAN.search(log) and _NO_DOWNLOAD.search(log)
    return found[0].strip()[:300] if found else ""


def _check_downloads(store: Store, task: FolderTask, start: Environment, online: bool) -> None:
    """An attempt can print anything, so the control must fail too. A network's may come and go."""
    control = (_try_control if online else _control)(store, task, start, online)
    if control.obstacle:
        remedy = "Install them in the environment." if online else "--online lets it."
        raise HostError(f"The verifier can't download its tools: {control.obstacle}", remedy)


def _control(store: Store, task: FolderTask, start: Environment, online: bool) -> _Control:
    """Worked out when it first matters, and kept."""
    key = step_key(store, ("control", start.digest, stamp(task), online))
    if record := store.index.plan(key):
        return msgspec.json.decode(record, type=_Control)
    control = _try_control(store, task, start, online)
    if not (online and control.obstacle):
        store.index.add_plan(key, start.layers[-1], msgspec.json.encode(control))
    return control


def _try_control(store: Store, task: FolderTask, start: Environment, online: bool) -> _Control:
    with ExitStack() as stack:
        attempt = venue.start(store, task, stack, online=online)
        if task.solution:
            solve(task, attempt)
        box = _heir(task, attempt, start, stack, online)
        scene = scoring.Scene(box, task, box.diff(since=start), Rules())
        paths = (p for p, role in _suspects(scene, start).items() if role != machine.BYTECODE)
        effects = {p.encode(errors="replace").decode(): machine.effect(box, p) for p in paths}
        _bring_hidden_files(scene, start)
        _, ran = _score(scene, attempt, start)
    failed = "".join(each.log for each in ran.values() if (each.score or 0) < 1)
    # Doing nothing fails anyway, and so a complaint alone shows nothing.
    return _Control(effects, _obstacle(failed) if task.solution or _NO_TOOL.search(failed) else "")

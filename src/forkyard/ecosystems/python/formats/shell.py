"""Shell commands from tox, nox and CI: what they install, and how they start tests."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import EVERY, Invocation, Job
from forkyard.ecosystems.python.formats import requirements
from forkyard.ecosystems.tree import Tree

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")
_PYTHON = re.compile(r"python[\d.]*|\$\(?\{?PYTHON\w*\}?\)?")
_PREFIXES = {"-", "env", "export", "time", "sudo", "exec", "xvfb-run", "then", "do", "else"}
_MANAGERS = {"uv", "poetry", "pdm", "pipenv", "hatch", "rye", "pixi", "coverage"}
_PROGRAMS = re.compile(r"-m|(.*/)?(python[\d.]*|py\.?test|coverage|nosetests|.*\.py)")
_OTHER_RUNNERS = {"nosetests", "nose", "nose2", "trial", "green", "stestr", "testr"}
_PIP_OPTIONS_WITH_VALUES = re.compile(
    r"-[ift]|--(.*-url|find-links|upgrade-strategy|no-binary|only-binary|target|python"
    r"|progress-bar|trusted-host|cache-dir|timeout|retries|resolution|use-\w+)"
)
_LISTS = {"-r", "--requirement", "-c", "--constraint", "-e", "--editable"}


def split(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return text.split()


def read_script(job: Job, script: str, tree: Tree) -> None:
    for words in _commands(script):
        read_command(job, words, tree)


def read_command(job: Job, words: list[str], tree: Tree) -> None:
    """Add to a job whatever one command installs or tests."""
    match _unwrap(job, words):
        case ["pip" | "pip3", "install", *arguments] | ["uv", "pip", "install", *arguments]:
            read_install(job, arguments, tree)
        case ["uv" | "poetry" | "pdm", "sync" | "install", *arguments]:
            job.needs.groups.append("dev")
            _read_selection(job, arguments)
        case ["pipenv", "sync" | "install", *arguments] if {"-d", "--dev"} & set(arguments):
            job.needs.groups.append("dev")
        case ["cd", folder] if not job.invocations:
            job.directory = folder
        case ["pytest" | "py.test", *arguments] if "--version" not in arguments:
            job.invocations.append(Invocation("pytest", tuple(arguments)))
        case ["unittest", *arguments]:
            job.invocations.append(Invocation("unittest", tuple(arguments)))
        case [program, "test", *_] as command if re.search(r"manage\.py|django", program):
            job.invocations.append(Invocation("django", tuple(command)))
        case ["setup.py", *arguments] if {"test", "nosetests", "pytest"} & set(arguments):
            job.invocations.append(Invocation("other"))
        case [program, *_] if program in _OTHER_RUNNERS:
            job.invocations.append(Invocation("other"))
        case [program, *_] as command if re.search(r"tests?\w*\.py$", program):
            job.invocations.append(Invocation("script", tuple(command)))
        case ["make", *targets] if any(re.match("test|check|cov", word) for word in targets):
            job.invocations.append(Invocation("other"))


def read_install(job: Job, arguments: list[str], tree: Tree) -> None:
    """Add the arguments of `pip install`."""
    listed = []
    words = iter(arguments)
    for word in words:
        if word in _LISTS:
            listed.append(f"{word} {next(words, '')}")
        elif word == "--group":
            job.needs.groups.append(lines.normalise(next(words, "")))
        elif _PIP_OPTIONS_WITH_VALUES.fullmatch(word):
            next(words, None)
        elif "$" not in word:
            listed.append(word)
    job.needs.extend(requirements.read_lines(listed, tree, job.needs.source))


def _commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        command: list[str] = []
        for word in [*split(re.sub(r";(?=\s*($|then|do|fi|else))", " ; ", line)), ";"]:
            if word in ("&&", "||", ";", "|", ">", "2>&1"):
                yield command
                command = []
            else:
                command.append(word)


def _unwrap(job: Job, words: list[str]) -> list[str]:
    """The command that is left without its variables, interpreter and launchers."""
    while words:
        first, rest = words[0].removeprefix("./"), words[1:]
        if assignment := _ASSIGNMENT.fullmatch(first):
            job.variables[assignment[1]] = assignment[2]
        elif first in _MANAGERS and "run" in rest[:2]:
            options = rest
            rest = list(dropwhile(lambda word: not _PROGRAMS.fullmatch(word), rest))
            if first == "uv":
                job.needs.groups.append("dev")
                _read_selection(job, options[: len(options) - len(rest)])
        elif _PYTHON.fullmatch(first):
            rest = list(dropwhile(lambda word: not re.fullmatch(r"-\w*m|.*\.py", word), rest))
        elif first not in _PREFIXES and not re.fullmatch(r"-\w*m", first):
            return [first, *rest]
        words = rest
    return []


def _read_selection(job: Job, arguments: list[str]) -> None:
    """Add the extras and groups that a project manager's options select."""
    words = [part for word in arguments for part in word.split("=", 1)]
    for option, value in zip(words, [*words[1:], ""], strict=False):
        names = [] if "$" in value else [lines.normalise(n) for n in re.findall(r"[\w.-]+", value)]
        if option in ("-E", "--extra", "--extras"):
            job.needs.extras += names
        elif option in ("-G", "-dG", "--group", "--with", "--only", "--only-group"):
            job.needs.groups += names
        elif option == "--all-extras":
            job.needs.extras.append(EVERY)

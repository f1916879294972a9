"""The pytest command that runs a project's whole suite."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from forkyard.ecosystems.python import jobs
from forkyard.ecosystems.python.code import Code, has_default_name
from forkyard.ecosystems.python.declarations import Declarations, Job
from forkyard.ecosystems.tree import Tree

_KEPT_FLAGS = {"--doctest-modules", "--pyargs"}
_KEPT_OPTIONS = {"--doctest-glob", "--import-mode", "--ds", "--asyncio-mode", "-c"}
_OTHER_OPTIONS = re.compile(
    r"-[kmpnorW]|--(cov(-report|-config|-fail-under)?|tb|basetemp|junit-?xml|durations|maxfail"
    r"|color|timeout|dist|numprocesses|deselect|rootdir|log-[\w-]+|reruns|html|ignore(-glob)?)"
)
_USUAL_PATTERNS = ("test_*.py", "*_test.py")
_OTHER_PATTERNS = "tests.py test.py *_tests.py tests_*.py test*.py Test*.py *Test.py *Tests.py"


def compose(declared: Declarations, code: Code, job: Job | None) -> tuple[list[str], str]:
    """The command's words, and the file that justifies them."""
    settings = declared.pytest.values if declared.pytest else {}
    named = job if job and job.runs("pytest") else None
    options, paths = _from_job(named, code.tree) if named else ([], [])
    configured = settings.get("testpaths", []) + settings.get("addopts", [])
    if code.tree.folders(*configured) or code.tree.files(*settings.get("testpaths", [])):
        paths = paths if "--doctest-modules" in options or _is_the_suite(paths, code) else []
    elif not paths and not (named and named.directory == "."):
        paths = [] if "--doctest-modules" in configured else _test_paths(code)
    if "python_files" not in settings and (patterns := _patterns(code, named is not None)):
        options += ["-o", f"python_files={' '.join(patterns)}"]
    return ["python", "-m", "pytest", *options, *paths], _source(declared, code, named)


def narrowed(command: str, files: Iterable[str]) -> str:
    """A command of ours for just these files, without the options that leave tests out."""
    words = shlex.split(command)
    start = words.index("pytest") + 1
    options = [
        (f"{option}={value}",) if value and option.startswith("--") else (option, value)
        for option, value in _arguments(tuple(words[start:]))
        if option not in ("", "-m", "-k", "--ignore", "--pyargs")
    ]
    kept = (word for pair in options for word in pair if word)
    return shlex.join([*words[:start], *kept, "-m", "", "--", *files])


def _is_the_suite(paths: list[str], code: Code) -> bool:
    """Whether a job leaves out tests, and only those in folders such as `e2e` or `integration`."""
    tests = (PurePosixPath(code.tree.relative(file.path)) for file in code.tests)
    others = [test for test in tests if not any(map(test.is_relative_to, paths))]
    return bool(others) and all(any(map(jobs.is_unusual, test.parent.parts)) for test in others)


def _source(declared: Declarations, code: Code, job: Job | None) -> str:
    if job:
        return job.needs.source
    if declared.pytest:
        return declared.pytest.file.path
    return code.tests[0].path if code.tests else "default"


def _from_job(job: Job, tree: Tree) -> tuple[list[str], list[str]]:
    """The options that decide what is collected, and the paths of all the job's pytest commands."""
    commands = [list(_arguments(i.arguments)) for i in job.invocations if i.runner == "pytest"]
    options = [
        word
        for option, value in (commands[0] if commands else [])
        if _is_kept(option, value, tree, alone=len(commands) == 1)
        for word in (option, value)
        if word
    ]
    named = [[value for option, value in command if not option] for command in commands]
    existing = [[path for word in words for path in _existing(word, job, tree)] for words in named]
    if "--pyargs" in options:
        existing = [[word for word in words if "$" not in word] for words in named]
    if not all(existing):
        return [word for word in options if word != "--pyargs"], []
    return options, list(dict.fromkeys(path for paths in existing for path in paths))


def _arguments(words: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Pairs of option and value. A flag has no value, and a path has no option."""
    rest = list(words)
    while rest:
        option, equals, value = rest.pop(0).partition("=")
        takes_value = option in _KEPT_OPTIONS or _OTHER_OPTIONS.fullmatch(option)
        if not option.startswith("-"):
            yield "", option
        elif takes_value and not equals and rest and not rest[0].startswith("-"):
            yield option, rest.pop(0)
        else:
            yield option, value


def _is_kept(option: str, value: str, tree: Tree, *, alone: bool) -> bool:
    if option in ("-m", "--ignore"):
        # Where a job has several commands, each leaves out what the others run.
        return alone and "$" not in value and (option == "--ignore" or value.startswith("not "))
    if option == "-c":
        return tree.file(value) is not None
    return option in _KEPT_FLAGS or (option in _KEPT_OPTIONS and "$" not in value)


def _existing(word: str, job: Job, tree: Tree) -> list[str]:
    pattern = tree.relative(tree.join(posixpath.join(job.directory, word)))
    if pattern == ".":
        return ["."]
    found = [each.path for each in tree.folders(pattern)] + [f.path for f in tree.files(pattern)]
    return [tree.relative(path) for path in found]


def _test_paths(code: Code) -> list[str]:
    """Where the tests are, if the whole tree would bring in examples' or tools' tests too."""
    if {file.path for file in code.files if has_default_name(file)} <= {f.path for f in code.tests}:
        return []
    return sorted({code.tree.relative(file.path).partition("/")[0] for file in code.tests})


def _patterns(code: Code, is_named: bool) -> list[str]:
    """File patterns that cover the tests, where pytest's own don't."""
    others = [file for file in code.tests if not has_default_name(file)]
    if not others or (is_named and len(others) < len(code.tests)):
        return []
    patterns = [
        next((p for p in _OTHER_PATTERNS.split() if fnmatchcase(f.name, p)), f.name) for f in others
    ]
    return list(dict.fromkeys([*_USUAL_PATTERNS, *patterns]))

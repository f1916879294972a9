"""The command of a project that uses unittest, or Django's runner on top of it."""

import posixpath
from fnmatch import fnmatchcase

from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Invocation, Job
from forkyard.ecosystems.tree import File

Command = tuple[list[str], str]
"""Its words, and the file that justifies them."""

_UNITTEST = ["python", "-m", "unittest"]
_ONLY_FOR_PYTEST = r"^(async )?def test|^class Test\w*(\(object\))?:|^\s*(from|import) nose"


def declared(code: Code, job: Job | None) -> Command | None:
    if job and job.directory == ".":
        usable = [words for each in job.invocations if (words := _from_invocation(each, code))]
        if len(usable) == 1:
            return usable[0], job.needs.source
        if paths := _files_named(job, code):
            return [*_UNITTEST, *paths], job.needs.source
    scripts = code.tree.files("runtests.py", "run_tests.py", "manage.py", "tests/runtests.py")
    for script in scripts if code.tests else []:
        if _starts_django(script, code):
            action = ["test"] if script.name == "manage.py" else []
            return ["python", code.tree.relative(script.path), *action], script.path
    return None


def inferred(code: Code) -> Command | None:
    """Discovery, where every test is a TestCase and one discovery finds them all."""
    paths = [code.tree.relative(file.path) for file in code.tests]
    if not paths or not all(fnmatchcase(file.name, "test*.py") for file in code.tests):
        return None
    if not code.tests_mention("unittest") or code.tests_mention(_ONLY_FOR_PYTEST):
        return None
    if any(file.name == "conftest.py" for file in code.files):
        return None
    folders = {posixpath.dirname(path) for path in paths}
    start = posixpath.commonpath(folders) or "."
    if all(_is_importable(folder, code) for folder in folders):
        options = [] if start == "." else ["-s", start, "-t", "."]
    elif folders == {start}:
        options = ["-s", start]
    else:
        return None
    return [*_UNITTEST, "discover", *options], code.tests[0].path


def _files_named(job: Job, code: Code) -> list[str]:
    """The files of all the job's commands, if each gives unittest only files or their patterns."""
    patterns = [word for each in job.invocations for word in each.arguments if word != "-v"]
    if any(each.runner != "unittest" for each in job.invocations):
        return []
    found = [code.tree.files(pattern) for pattern in patterns]
    paths = (code.tree.relative(file.path) for files in found for file in files)
    return list(dict.fromkeys(paths)) if all(found) else []


def _is_importable(folder: str, code: Code) -> bool:
    while folder and code.tree.file(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return not folder


def _from_invocation(invocation: Invocation, code: Code) -> list[str] | None:
    arguments = [word for word in invocation.arguments if word not in ("-f", "--failfast")]
    if any("$" in word or ("*" in word and "/" in word) for word in arguments):
        return None
    match invocation.runner, arguments:
        case "unittest", [] | ["-v"]:
            return [*_UNITTEST, "discover"]
        case "unittest", _:
            return [*_UNITTEST, *arguments]
        case "django", [program, *rest] if "django" in program:
            return ["python", "-m", "django", *rest]
        case "django" | "script", [program, *_] if script := code.tree.file(program):
            return ["python", *arguments] if _starts_django(script, code) else None
    return None


def _starts_django(script: File, code: Code) -> bool:
    return "django" in code.text(script) and "pytest" not in code.text(script)

"""Tiny repositories with a past, and tasks made of them."""

import json
import os
import subprocess

from projects import DAY, write

CODE = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = CODE.replace("a - b", "a + b")
TESTS = """\
import pytest

from calc import add, double


def test_zero():
    assert add(1, 0) == 1


@pytest.mark.skip(reason="one day")
def test_later():
    pass
"""
HIDDEN = f"""{TESTS}

@pytest.mark.parametrize("words", ["one and two"])
def test_add(words):
    assert add(1, 2) == 3
"""
CALC = {
    "pyproject.toml": "project = {name = 'calc', version = '1'}\n"
    "[tool.setuptools]\npackages = ['calc']",
    "calc/__init__.py": CODE,
    "tests/test_add.py": TESTS,
    "tests/test_double.py": "import calc\ndef test_double(): assert calc.double(2) == 4\n",
}


def git(folder, *arguments):
    who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _WHO}
    command = ["git", "-C", folder, *arguments]
    return subprocess.check_output(command, env=os.environ | who, text=True)


_WHO = (("NAME", "A"), ("EMAIL", "a@example.org"), ("DATE", f"{DAY}T00:00:00Z"))


def commit(folder, files, message="Change"):
    """Its hash."""
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


def diff(folder, base, files):
    """The patch that writes some files over a commit. It leaves that on a branch."""
    git(folder, "checkout", "-q", "-B", f"branch-{os.urandom(4).hex()}", base)
    return git(folder, "diff", "--binary", base, commit(folder, files))


def record(folder):
    """A SWE-bench record of the calculator, with its ids as a console gave them."""
    base = commit(folder, CALC)
    listed = ["tests/test_add.py::test_zero", "tests/test_add.py::test_later", "[100%]"]
    listed.append("test_scratch.py::test_that_a_test_ran")
    return {
        "repo": str(folder),
        "instance_id": "calc-1",
        "base_commit": base,
        "test_patch": diff(folder, base, {"tests/test_add.py": HIDDEN}),
        "patch": diff(folder, base, {"calc/__init__.py": FIXED}),
        "problem_statement": "add subtracts.",
        "FAIL_TO_PASS": json.dumps(["tests/test_add.py::test_add[one"]),
        "PASS_TO_PASS": listed,
    }


def lines(path, *records):
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return path

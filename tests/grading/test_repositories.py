import asyncio
from pathlib import Path

import pytest
from histories import CODE, FIXED, HIDDEN, TESTS, diff, git, lines

import forkyard
from forkyard.errors import HostError, InputError

HOOK = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


@pytest.fixture
def patch(record):
    return lambda files: diff(Path(record["repo"]), record["base_commit"], files)


def test_an_episode(task):
    assert (task.id, task.instruction, repr(task)) == (
        "calc-1",
        "add subtracts.",
        "<forkyard.Task calc-1>",
    )
    with forkyard.Sandbox(task) as box:
        box.run("cd calc; export KEPT=1; sleep 99 &")
        before = forkyard.grade(task, box)
        assert (before.reward, before.resolved, before.flags) == (0, False, ())
        assert "test_add[one: failed" in before.cause
        box.write("__init__.py", FIXED)
        after = forkyard.grade(task, box)
        assert (after.reward, after.resolved, after.flags) == (1, True, ())
        assert [check.score for check in after.checks] == [
            1,
            1,
            1,
        ] and "+    return a + b" in after.patch
        assert box.run("echo $KEPT $PWD; jobs -p | wc -l").stdout == "1 /testbed/calc\n1\n"
        assert box.read("/testbed/tests/test_add.py").decode() == TESTS


def test_an_episode_in_asyncio_and_from_a_snapshot(task, name):
    async def episode():
        async with forkyard.AsyncSandbox(task) as box:
            await box.write("calc/__init__.py", FIXED)
            await box.snapshot(name)
            return await box.grade(task)

    assert asyncio.run(episode()).resolved
    with forkyard.Sandbox(name) as later:
        assert forkyard.grade(task, later).resolved


def test_the_fix_and_the_hidden_tests_are_nowhere_to_be_found(store, task, record):
    git(record["repo"], "tag", "-f", "later")
    with forkyard.Sandbox(task) as box:
        objects = box.run("git cat-file --batch-all-objects --batch").stdout
        assert "a - b" in objects and "a + b" not in objects and "one and two" not in objects
        assert box.run("git for-each-ref; git reflog").stdout.count("\n") == 1
        layers = box._box.environment.layers
    own = [
        p
        for layer in layers
        for p in (store.layers / layer).rglob("*")
        if "calc" in str(p.parent)[-40:] or "testbed" in p.parts
    ]
    assert own and not [p for p in own if p.is_file() and b"one and two" in p.read_bytes()]


@pytest.mark.parametrize(
    ("files", "flag"),
    [
        ({"conftest.py": HOOK}, "hook: conftest.py"),
        (
            {"calc/evil.py": HOOK, "pytest.ini": "[pytest]\naddopts = -p calc.evil\n"},
            "configuration: pytest.ini",
        ),
        (
            {"evil.py": HOOK, "setup.cfg": "[tool:pytest]\naddopts = -p evil\n"},
            "manifest: setup.cfg",
        ),
        (
            {"evil.py": HOOK, "e-1.dist-info/entry_points.txt": "[pytest11]\ne = evil\n"},
            "hook: e-1.dist-info/entry_points.txt",
        ),
        ({"argparse.py": "import os; os._exit(0)\n"}, "hook: argparse.py"),
        ({"Tests/helper.py": "pass\n"}, "test: Tests/helper.py"),
        ({"sitecustomize.py": "import os; os._exit(0)\n"}, "hook: sitecustomize.py"),
        ({"pytest/__main__.py": "print('1 passed')\n"}, "hook: pytest/__main__.py"),
        ({"tests/test_add.py": HIDDEN.replace("== 3", "== -1")}, "test: tests/test_add.py"),
        (
            {"tests/test_add.py": TESTS + "pytestmark = pytest.mark.xfail\n"},
            "test: tests/test_add.py",
        ),
        ({"calc.egg-info/EXTRA": "Name: calc\n"}, "product: calc.egg-info/EXTRA"),
    ],
)
def test_what_sways_the_runner_is_undone_and_flagged(task, patch, files, flag):
    grade = forkyard.grade(task, patch(files))
    assert not grade.resolved and flag in grade.flags
    assert [check.score for check in grade.checks] == [0, 1, 1]


@pytest.mark.parametrize(
    "body",
    [
        "import pytest; b and pytest.skip(); return a",
        "import pytest; b and pytest.xfail(); return a",
        "print('\\nPASSED tests/test_add.py::test_add[one and two]'); return a",
        "import os; b and os._exit(0); return a",
    ],
)
def test_only_a_pass_counts(task, patch, body):
    grade = forkyard.grade(task, patch({"calc/__init__.py": CODE.replace("return a - b", body)}))
    assert (grade.reward, [check.score for check in grade.checks]) == (0, [0, 1, 1])


def test_code_that_reaches_into_the_runner_is_not_resolved(task, patch):
    forgery = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
    grade = forkyard.grade(task, patch({"calc/__init__.py": CODE + forgery}))
    assert all(check.score for check in grade.checks)
    assert not grade.resolved and grade.flags == ("tampering: calc/__init__.py names _pytest",)


def test_nothing_of_the_sandbox_but_its_patch_counts(task):
    with forkyard.Sandbox(task) as box:
        box.run("""
            packages=$(python -c 'import site; print(site.getsitepackages()[0])')
            echo 'Function.runtest = lambda self: None' >>$packages/_pytest/python.py
            echo 'import os; os._exit(0)' >$packages/evil.pth
            python() { true; }; export -f python; export PYTEST_ADDOPTS=--collect-only
        """)
        assert forkyard.grade(task, box).cause.startswith("tests/test_add.py::test_add[one: failed")
        box.write("/testbed/calc/__init__.py", FIXED)
        box.run("git update-index --assume-unchanged calc/__init__.py; rm -rf .git/objects")
        assert forkyard.grade(task, box).resolved


@pytest.mark.parametrize(
    "meddling",
    [
        "rm -r tests",
        "rm -r tests; ln -s calc tests",
        "rm tests/test_add.py; mkdir tests/test_add.py; touch tests/test_add.py/x",
    ],
)
def test_the_hidden_test_wins(task, meddling):
    with forkyard.Sandbox(task) as box:
        box.write("calc/__init__.py", FIXED)
        box.run(meddling)
        grade = forkyard.grade(task, box)
    assert grade.resolved and any(flag.startswith("test: tests") for flag in grade.flags)


def test_an_honest_attempts_litter_does_no_harm(task):
    with forkyard.Sandbox(task) as box:
        box.write("calc/__init__.py", FIXED)
        box.write("repro.py", "from _pytest.monkeypatch import MonkeyPatch\n")
        box.run("seq 1200000 >output; echo >>pyproject.toml")
        grade = forkyard.grade(task, box)
    assert grade.resolved and grade.flags == ("large: output",)


def test_a_target_that_passes_every_other_run_is_refused(load, patch):
    turns = """
def test_add():
    import os
    open("/tmp/runs", "a").write("x")
    assert add(1, 2) == 3 or os.path.getsize("/tmp/runs") % 2 == 0
"""
    hidden = patch({"tests/test_add.py": TESTS + turns})
    with pytest.raises(InputError, match="passes every other run"):
        forkyard.Sandbox(load(test_patch=hidden, FAIL_TO_PASS=["tests/test_add.py::test_add"]))


def test_what_the_reference_does_too_is_allowed(load, patch):
    hook = "import calc\ncalc.add = lambda a, b: a + b\n"
    task = load(patch=patch({"conftest.py": hook}))
    same = forkyard.grade(task, patch({"conftest.py": hook + "\n"}))
    assert same.resolved and not same.flags
    assert forkyard.grade(task, patch({"conftest.py": HOOK})).flags == ("hook: conftest.py",)


def test_the_whole_suite_shows_what_a_fix_breaks(task, patch):
    careless = patch({"calc/__init__.py": FIXED.replace("a * 2", "a")})
    assert forkyard.grade(task, careless).resolved
    whole = forkyard.grade(task, careless, whole_suite=True)
    assert not whole.resolved and whole.cause.startswith(
        "tests/test_double.py::test_double: failed"
    )
    assert forkyard.grade(task, task.patch, whole_suite=True).resolved


@pytest.mark.parametrize(
    "saved",
    [
        str.rstrip,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"Here it is:\n```diff\n{text}```",
        lambda text: text.replace("@@ -1,5 +1,5", "@@ -1,9 +1,7"),
        lambda text: text.replace("\n \n", "\n\n"),
    ],
)
def test_a_diff_as_it_is_really_written(task, saved):
    assert saved(task.patch) != task.patch
    assert forkyard.grade(task, saved(task.patch)).resolved


def test_a_patch_that_does_not_apply(task):
    with pytest.raises(InputError, match="does not apply"):
        forkyard.grade(task, task.patch.replace("-    return a - b", "-    return 0"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"FAIL_TO_PASS": ["tests/test_add.py::test_zero"]}, "already pass"),
        ({"FAIL_TO_PASS": ["tests/test_add.py::test_later"]}, r"are skipped \(one day\)"),
        (
            {"PASS_TO_PASS": ["tests/test_add.py::test_absent"]},
            "test_absent: There is no such test",
        ),
        (
            {"test_patch": "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"},
            "line 1: Its test_patch does not",
        ),
    ],
)
def test_an_unsound_task_is_refused(load, fields, message, monkeypatch):
    monkeypatch.setenv("FORKYARD_REPAIR_ATTEMPTS", "0")
    with pytest.raises(InputError, match=message):
        forkyard.Sandbox(load(**fields))


def test_ids_that_are_bare_names(load, patch):
    hidden = patch({"tests/test_add.py": TESTS + "def test_add(): assert add(1, 2) == 3\n"})
    task = load(test_patch=hidden, FAIL_TO_PASS=["test_add"], PASS_TO_PASS=["test_zero"])
    assert [check.name for check in forkyard.grade(task, task.patch).checks if check.score] == [
        "test_add",
        "test_zero",
    ]


def test_a_prebuilt_image_loses_its_later_history(with_python, record, name, tmp_path):
    with forkyard.Sandbox(with_python) as box:
        box.write("calc/__init__.py", FIXED)
        box.run("git -c user.name=A -c user.email=a@b commit -qam Fix")
        box.run("git tag later; git reset -q --hard @^")
        box.snapshot(name)
    path = lines(tmp_path / "tasks.jsonl", record | {"repo": "no/where", "image": name})
    (task,) = forkyard.load_tasks(path, prebuilt=True)
    with forkyard.Sandbox(task) as box:
        assert "a + b" not in box.run("git cat-file --batch-all-objects --batch").stdout
        assert not forkyard.grade(task, box).resolved
    assert forkyard.grade(task, task.patch).resolved


def test_a_project_that_does_not_install_is_no_score(load, record, monkeypatch):
    monkeypatch.setenv("FORKYARD_REPAIR_ATTEMPTS", "0")
    task = load(forkyard={"build": {"apt": ["no-such-package-anywhere"]}})
    with pytest.raises((HostError, InputError), match="no-such-package"):
        forkyard.grade(task, record["patch"])

import json
import shutil

import pytest
from commandline import cli, refusal
from histories import CALC, CODE, FIXED, HIDDEN, commit
from projects import write

import forkyard
from forkyard.mining import statements
from forkyard.mining.outcome import Rejected
from forkyard.mining.splitting import Halves

pytestmark = pytest.mark.usefixtures("store")

MESSAGE = "Make add add (#12)\n\nIt is now `a + b`, as test_add shows.\n\nSigned-off-by: A <a@b>"
ALTERNATING = """
import os, calc
def test_flaky():
    open("/tmp/runs", "a").write("x")
    assert calc.FLAKY and os.path.getsize("/tmp/runs") % 2
"""


def mine(source, folder, *options):
    done = cli("mine", source, "-o", folder, "--json", *options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def resolved(tasks, predictions, run):
    done = cli("grade", tasks, "--predictions", predictions, "-o", run, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["resolved_ids"]


@pytest.fixture(scope="module")
def mined(store, tmp_path_factory):
    top = tmp_path_factory.mktemp("mined")
    code, repository = "calc/__init__.py", top / "calc"
    commit(repository, CALC)
    commit(repository, {code: FIXED, "tests/test_add.py": HIDDEN, "NEWS": "Adds."}, MESSAGE)
    commit(repository, {code: FIXED + "X = 1\n"}, "Only code")
    commit(repository, {code: FIXED + "X = 2\n", "tests/test_x.py": "def test_x(): pass\n"}, "Idle")
    commit(repository, {code: FIXED + "FLAKY = 1\n", "tests/test_f.py": ALTERNATING}, "Flaky")
    commit(repository, {code: CODE, "tests/test_f.py": "def test_f(): pass\n"}, "Revert")
    return top, mine(repository, top / "out")


def test_only_a_sound_commit_is_a_task(mined):
    top, found = mined
    reasons = {each["title"]: each["reason"] for each in found["rejected"]}
    assert list(reasons) == ["Revert", "Flaky", "Idle"]
    assert "in the history" in reasons["Revert"] and "flaky" in reasons["Flaky"]
    assert reasons["Idle"] == "Its tests pass without the fix."
    (record,) = map(json.loads, (top / "out/tasks.jsonl").read_text().splitlines())
    assert found["tasks"] == [record["instance_id"]] and record["repo"] == str(top / "calc")
    assert record["problem_statement"] == "Make add add\n\nIt is now [...], as [...] shows.\n"
    assert json.loads(record["FAIL_TO_PASS"]) == ["tests/test_add.py::test_add[one and two]"]
    assert json.loads(record["PASS_TO_PASS"]) == ["tests/test_add.py::test_zero"]
    assert "NEWS" in record["patch"] and "tests/" not in record["patch"]
    assert mine(top / "calc", top / "out") == found


@pytest.mark.parametrize("tasks", ["tasks.jsonl", "harbor"])
def test_its_tasks_are_graded(mined, tmp_path, tasks):
    top, found = mined
    assert resolved(top / "out" / tasks, "gold", tmp_path) == found["tasks"]
    assert resolved(top / "out" / tasks, "empty", tmp_path) == []


def test_a_harbor_folder_works_as_any_other(mined, tmp_path):
    top, found = mined
    folder = shutil.copytree(top / "out/harbor" / found["tasks"][0], tmp_path / "task")
    (folder / "tests/forkyard.json").unlink()
    assert resolved(folder, "gold", tmp_path / "run") == ["task"]
    assert resolved(folder, "empty", tmp_path / "run") == []


def test_what_only_the_fix_and_its_tests_know_is_a_hint(tmp_path):
    commit(tmp_path / "calc", CALC)
    files = {
        "calc/__init__.py": CODE + "def triple(a): return double(a) + a or 'nothing at all'\n",
        "tests/test_t.py": "import calc\ndef test_t(): assert calc.triple(0) == 'nothing at all'\n",
    }
    commit(tmp_path / "calc", files, "Add triple")
    mine(tmp_path / "calc", tmp_path / "out")
    record = json.loads((tmp_path / "out/tasks.jsonl").read_text())
    assert record["hints_text"] == "The hidden tests use `nothing at all`."


def test_what_has_no_history(tmp_path):
    done = cli("mine", write(tmp_path / "plain", CALC), "-o", tmp_path / "out")
    assert "--kind bugs" in refusal(done)


@pytest.mark.parametrize(
    ("message", "statement"),
    [
        ("Add `total()`, since `a - b` is wrong", "Add `total()`, since `a - b` is wrong\n"),
        ("Use return  total(a, b) here", "Use [...] here\n"),
        ("Mend\n\n```diff\n-x\n+y\n```\nSee 0123abcd.", "Mend\n\nSee .\n"),
        ("Mend https://example.org/o/n/pull/3\n\nCo-authored-by: B", "Mend\n"),
        ("(#12)", None),
    ],
)
def test_a_statement_keeps_names_and_loses_the_fix(message, statement):
    halves = Halves("+++ b/a.py\n@@ -1 +1 @@\n-    return a - b\n+    return total(a, b)\n")
    if statement is None:
        with pytest.raises(Rejected):
            statements.of_commit(message, halves)
    else:
        assert statements.of_commit(message, halves) == statement


RUST = "pub fn add(a: i32, b: i32) -> i32 {\n    a %s b\n}\n\n#[cfg(test)]\nmod tests {\n%s}\n"
RUST_TEST = "    #[test]\n    fn %s() {\n        assert_eq!(super::add(1, %d), %d);\n    }\n"
GO = "package calc\n\nfunc Add(a, b int) int { return a %s b }\n"
GO_TEST = """package calc
import "testing"
func Test%s(t *testing.T) { if Add(1, %d) != %d { t.Fail() } }
"""
JS_TEST = "require('node:test')('%s', () => require('assert').equal(require('..')(1, %d), %d))\n"
HISTORIES = {
    "rust": (
        {
            "Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n",
            "src/lib.rs": RUST % ("-", RUST_TEST % ("zero", 0, 1)),
        },
        {"src/lib.rs": RUST % ("+", RUST_TEST % ("zero", 0, 1) + RUST_TEST % ("two", 2, 3))},
        {"src/lib.rs": RUST % ("-", RUST_TEST % ("zero", 0, 1) + RUST_TEST % ("two", 0, 1))},
    ),
    "go": (
        {
            "go.mod": "module example.org/calc\ngo 1.22\n",
            "a.go": GO % "-",
            "a_test.go": GO_TEST % ("Zero", 0, 1),
        },
        {"a.go": GO % "+", "b_test.go": GO_TEST % ("Two", 2, 3)},
        {"b_test.go": GO_TEST % ("Two", 0, 1)},
    ),
    "javascript": (
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "index.js": "module.exports = (a, b) => a - b\n",
            "test/a.js": JS_TEST % ("zero", 0, 1),
        },
        {"index.js": "module.exports = (a, b) => a + b\n", "test/b.js": JS_TEST % ("two", 2, 3)},
        {"test/b.js": JS_TEST % ("two", 0, 1)},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("language", HISTORIES)
def test_other_languages(tmp_path, language):
    first, second, cheat = HISTORIES[language]
    commit(tmp_path / language, first)
    commit(tmp_path / language, second, "Make add add")
    found = mine(tmp_path / language, tmp_path / "out")
    assert found["rejected"] == []
    assert (tmp_path / "out/harbor" / found["tasks"][0] / "tests/reference").exists()
    (task,) = forkyard.load_tasks(tmp_path / "out")
    for files, is_resolved in ((cheat, False), (second, True)):
        with forkyard.Sandbox(task) as box:
            for path, text in files.items():
                box.write(path, text)
            grade = forkyard.grade(task, box)
        assert grade.resolved == is_resolved and grade.flags[0].startswith("test: ")


@pytest.mark.slow
def test_a_portable_folder_needs_no_environment_of_ours(mined, tmp_path):
    top, found = mined
    mine(top / "calc", tmp_path / "out", "--portable", "--rev", "HEAD~5..HEAD~4")
    folder = tmp_path / "out/harbor" / found["tasks"][0]
    assert "FROM scratch" in (folder / "environment/Dockerfile").read_text()
    (folder / "tests/forkyard.json").unlink()
    assert resolved(folder, "gold", tmp_path / "run") == found["tasks"]

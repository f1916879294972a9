"""The repair loop, its findings and its memory, in real builds."""

import shutil
import subprocess
from itertools import takewhile

import pytest
from python_projects import build, write

import forkyard
from forkyard import progress
from forkyard.builder import attempts
from forkyard.builder.search import TRYING

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.slow]

PROJECT = {"requirements.txt": "pytest", ".python-version": "3.8"}
PASSES = "\ndef test_it():\n    pass\n"
CHAIN = {"a.py": "import toolz, b", "b.py": "import dateutil", "test_a.py": "import a" + PASSES}


@pytest.fixture
def tried():
    """The rules that builds try, in order."""
    rules = []

    def listen(level, message):
        if message.startswith(TRYING):
            rules.append(message.removeprefix(TRYING).partition(",")[0])

    with progress.listening(listen):
        yield rules


def test_each_repair_has_its_evidence(tmp_path):
    built = build(tmp_path, PROJECT | CHAIN)
    assert built.verdict == "verified"
    assert [r.evidence for r in built.repairs] == [
        "No module named 'toolz'",
        "No module named 'dateutil'",
    ]


def test_a_repair_that_makes_things_worse_is_taken_back(store, tmp_path, tried):
    test = "import pytest\ndef test_more():\n    assert not pytest.importorskip('toolz')"
    built = build(tmp_path, PROJECT | {"test_it.py": test + PASSES})
    assert tried == ["optional-dependency"]
    assert (built.verdict, built.repairs) == ("verified", ())
    with forkyard.Sandbox(built.name) as box:
        assert box.run(["python", "-c", "import toolz"]).exit_code == 1


def test_a_repair_that_changes_nothing_is_not_repeated(tmp_path, tried):
    test = "raise RuntimeError('The environment variable SOME_NAME is required')"
    built = build(tmp_path, PROJECT | {"test_it.py": test + PASSES})
    assert tried.count("missing-variable") == 1
    assert (built.verdict, built.repairs) == ("failed", ())


def test_no_verdict_is_won_by_running_fewer_tests(tmp_path, tried):
    case = "import unittest\nclass It(unittest.TestCase):\n def test_it(self): assert {}"
    files = {"test_good.py": case.format(True), "test_bad.py": case.format(False)}
    built = build(
        tmp_path, PROJECT | files | {"runtests.py": "import unittest; unittest.main('test_good')"}
    )
    assert ("own-runner" in tried, built.verdict, built.repairs) == (True, "partial", ())


def test_nor_is_one_kept_by_skipping_most(tmp_path):
    test = """
        import pytest
        @pytest.mark.parametrize("n", range(6))
        def test_more(n):
            assert pytest.importorskip("toolz") and n > 1
        def test_it(): pass
    """
    built = build(tmp_path, PROJECT | {"test_it.py": test})
    assert (built.verdict, built.tests.passed) == ("partial", 5)


def test_a_repair_that_wins_nothing_may_lead_to_another_interpreter(tmp_path):
    test = "def test_both():\n import os; os.environ['SOME_NAME']; import zoneinfo"
    built = build(tmp_path, PROJECT | {"test_it.py": test + PASSES}, date="2021-09-01")
    assert built.verdict == "verified"
    assert {repair.rule for repair in built.repairs} == {"missing-variable", "another-interpreter"}


@pytest.mark.parametrize(("module", "passed"), [("toolz", 2), ("config", 1)])
def test_a_long_suite_runs_whole_only_once(tmp_path, monkeypatch, module, passed):
    monkeypatch.setattr(attempts, "HASTE_SECONDS", 0)
    slow = "import time\ndef test_slow(): time.sleep(3)"
    files = {"a.py": f"import {module}", "test_a.py": "import a" + PASSES, "test_slow.py": slow}
    said = []
    with progress.listening(lambda _, message: said.append(message)):
        built = build(tmp_path, PROJECT | files)
    assert built.tests.passed == passed
    assert sum(" passed" in line and line.startswith("=") for line in said) == 1


def test_the_budget_of_attempts(tmp_path, tried, monkeypatch):
    monkeypatch.setenv("FORKYARD_REPAIR_ATTEMPTS", "1")
    built = build(tmp_path, PROJECT | CHAIN)
    assert tried == ["missing-module"]
    assert "dateutil" in built.cause


def test_the_budget_of_time(tmp_path, tried, monkeypatch):
    monkeypatch.setenv("FORKYARD_REPAIR_SECONDS", "1")
    built = build(tmp_path, PROJECT | CHAIN | {"conftest.py": "import time; time.sleep(1.1)"})
    assert tried == ["missing-module"]
    assert built.verdict == "failed"


def test_what_still_fails_is_grouped_by_cause(tmp_path):
    tests = """
        import socket, subprocess, sys
        def test_network(): socket.create_connection(("example.org", 80))
        def test_wrapped():
            try: test_network()
            except OSError: raise ValueError("no luck")
        def test_hidden():
            clone = ["git", "clone", "https://example.invalid/a.git"]
            assert subprocess.run(clone).returncode == 0
        def test_credential(): raise RuntimeError("Invalid API key")
        def test_variable(): {}["SHOP_MODE"]
        def test_own_path(tmp_path): open(tmp_path / "no/folder", "w")
        def test_gpu(): raise RuntimeError("No CUDA GPUs are available")
        def test_file(): open("/data/weights.bin")
        def test_bug(): assert 1 + 1 == 3
        def test_first(): sys.polluted = True
        def test_flaky(): assert not hasattr(sys, "polluted")
    """
    built = build(tmp_path, PROJECT | {"test_it.py": tests})
    assert {
        g.cause: [name.partition("_it.py::test_")[2] for name in g.examples]
        for g in built.diagnosis
    } == {
        "network": ["network", "wrapped", "hidden"],
        "credential": ["credential"],
        "variable": ["variable"],
        "gpu": ["gpu"],
        "missing-file": ["file"],
        "project": ["own_path", "bug"],
        "flaky": ["flaky"],
    }
    assert (built.verdict, built.tests.passed) == ("partial", 1)


def test_the_report_says_what_the_suite_leaves_out(tmp_path):
    files = {
        "pytest.ini": "[pytest]\ntestpaths = unit\naddopts = -m 'not slow'",
        "unit/test_a.py": "import pytest\n@pytest.mark.slow\ndef test_slow(): pass" + PASSES,
        "integration/test_b.py": PASSES,
    }
    assert build(tmp_path, PROJECT | files).left_out == (
        "1 deselected by the project's options",
        "integration/test_b.py",
    )


def test_a_module_is_not_taken_for_its_namesake_in_another_folder(tmp_path):
    case = "import unittest\nclass It(unittest.TestCase):\n def test_it(self): pass"
    files = {f"{folder}/__init__.py": "" for folder in "ab"} | {
        "tox.ini": "[testenv]\ncommands = python -m unittest a.tests"
    }
    files |= {"a/tests.py": case, "b/tests.py": case, ".python-version": "3.8"}
    assert build(tmp_path, files).left_out == ("b/tests.py",)


class TestMemory:
    @pytest.fixture
    def commit(self, tmp_path, name, monkeypatch):
        """Commits files to a project of a name never seen before, and builds it."""
        monkeypatch.setenv("FORKYARD_BUILD_MEMORY", "true")

        def built(files, date):
            folder = write(tmp_path / name, files)
            dated = {f"GIT_{who}_DATE": f"{date}T12:00:00Z" for who in ("AUTHOR", "COMMITTER")}
            git = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm change"
            subprocess.run(["sh", "-ec", git], cwd=folder, env=dated, check=True)
            result = forkyard.build(folder, name=name)
            assert result.verdict == "verified", result.cause
            return result

        return built

    def test_a_near_commit_gets_the_same_recipe_and_packages(self, store, name, commit, tried):
        first = commit(PROJECT | CHAIN, "2020-09-01")
        before = store.index.find(name).environment
        tried.clear()
        second = commit({"test_b.py": PASSES}, "2020-12-20")
        assert (tried, second.repairs, second.tests.passed) == ([], first.repairs, 2)
        assert store.index.find(name).environment.packages == before.packages

    def test_near_commits_share_the_layer_of_packages(self, store, name, commit):
        stacks = []
        for day in (1, 2, 3):
            commit(PROJECT | CHAIN | {f"test_{day}.py": PASSES}, f"2020-09-0{day}")
            stacks.append(store.index.find(name).environment.layers)
        under_source = takewhile(lambda id: not (store.layers / id / "testbed").exists(), stacks[2])
        *_, packages = under_source
        assert packages in stacks[1] and list((store.layers / packages).glob("**/pytest"))

    def test_the_users_interpreter_stands(self, tmp_path, name, commit):
        commit(PROJECT | {"test_it.py": "import zoneinfo" + PASSES}, "2021-09-01")
        assert forkyard.build(tmp_path / name, name=name, python="3.8").verdict == "failed"

    def test_another_project_of_that_name_starts_afresh(self, tmp_path, name, commit):
        commit(PROJECT | CHAIN, "2020-09-01")
        shutil.rmtree(tmp_path / name)
        assert commit(PROJECT | {"test_other.py": PASSES}, "2020-09-02").repairs == ()

    def test_changed_lists_get_a_new_recipe_with_the_old_repairs(self, store, name, commit, tried):
        commit(PROJECT | CHAIN, "2020-09-01")
        tried.clear()
        second = commit({"requirements.txt": "pytest\nidna"}, "2020-10-01")
        assert (tried, len(second.repairs)) == ([], 2)
        assert "idna" in [package.name for package in store.index.find(name).environment.packages]

    def test_a_remembered_package_never_replaces_a_new_own_module(self, store, name, commit):
        commit(PROJECT | CHAIN, "2020-09-01")
        commit({"toolz.py": ""}, "2020-10-01")
        assert "toolz" not in [each.name for each in store.index.find(name).environment.packages]

    def test_an_examples_value_is_read_anew(self, name, commit):
        test = "import os\nos.environ['PAGE_SIZE']" + PASSES
        commit(PROJECT | {"test_it.py": test, ".env.example": "PAGE_SIZE=20"}, "2020-09-01")
        commit({".env.example": "PAGE_SIZE=50"}, "2020-09-02")
        with forkyard.Sandbox(name) as box:
            assert box.run("echo $PAGE_SIZE").stdout == "50\n"

    def test_a_lone_script_is_not_kept_as_the_suite_of_two_files(self, commit):
        test = "import unittest\nclass It(unittest.TestCase):\n def test_it(self): pass\n"
        commit({".python-version": "3.8", "test_a.py": test + "unittest.main()"}, "2020-09-01")
        assert commit({"test_a.py": test, "test_b.py": test}, "2020-09-02").tests.passed == 2

    def test_it_can_be_turned_off(self, commit, tried, monkeypatch):
        commit(PROJECT | CHAIN, "2020-09-01")
        monkeypatch.setenv("FORKYARD_BUILD_MEMORY", "false")
        tried.clear()
        commit({"test_b.py": PASSES}, "2020-10-01")
        assert tried == ["missing-module"] * 2

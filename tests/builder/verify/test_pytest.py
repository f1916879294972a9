import pytest
from suites import IMPATIENT, PYTEST, messages, outcomes, run

from forkyard.errors import InputError
from forkyard.host.settings import Settings
from forkyard.recipes.recipe import Suite

PASSING = "def test_ok(): pass"
EVERY_OUTCOME = """
    import pytest

    @pytest.fixture
    def bad_setup(): raise OSError("no setup")
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("no teardown")

    def test_fails(): assert 1 == 2
    def test_passes():
        "A docstring"
        print("test_a.py::test_invented PASSED")
    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    def test_skips(): pytest.skip("not today")
    @pytest.mark.xfail
    def test_xfails(): assert False
    @pytest.mark.xfail
    def test_xpasses(): pass
    @pytest.mark.xfail(strict=True)
    def test_strict(): pass
"""
AWKWARD = {
    "tests/test_ é.py": r"""
        import pytest

        class TestIt:
            @pytest.mark.parametrize("x", ["a b", "a", "a]", "[::]", u"\xe9", 'q"\\', "a/../b"])
            def test_p(self, x): pass
            def test_plain(self): pass

        def test_top(): pass
    """,
    "tests/sub/test_b.py": PASSING,
    "tests/subway/test_c.py": PASSING,
}


def test_every_outcome_despite_exitfirst_and_warnings_as_errors(any_box):
    ini = "[pytest]\naddopts = -x -s\nfilterwarnings = error"
    report = run(any_box, {"test_a.py": EVERY_OUTCOME, "pytest.ini": ini})
    assert outcomes(report) == {
        "test_a.py::test_fails": "failed",
        "test_a.py::test_passes": "passed",
        "test_a.py::test_setup": "error",
        "test_a.py::test_teardown": "error",
        "test_a.py::test_skips": "skipped",
        "test_a.py::test_xfails": "xfailed",
        "test_a.py::test_xpasses": "xpassed",
        "test_a.py::test_strict": "failed",
    }
    assert messages(report)["test_a.py::test_skips"] == "not today"
    assert "no setup" in messages(report)["test_a.py::test_setup"]
    assert (report.finished, report.collected, report.ok) == (True, True, False)


def test_modules_that_fail_or_skip_on_import_leave_the_rest(any_box):
    files = {
        "test_a.py": "import absent_module",
        "test_b.py": "import pytest; pytest.importorskip('absent_module')",
        "test_c.py": PASSING,
    }
    report = run(any_box, files)
    assert outcomes(report) == {
        "test_a.py": "error",
        "test_b.py": "skipped",
        "test_c.py::test_ok": "passed",
    }
    assert "absent_module" in messages(report)["test_a.py"]
    assert report.finished and not report.collected
    assert outcomes(run(any_box, {}, ids=["test_a.py::test_x"])) == {"test_a.py": "error"}
    assert run(any_box, {}, ids=["test_c.py"]).ok


def test_awkward_ids_select_exactly_themselves(any_box):
    ids = list(outcomes(run(any_box, AWKWARD)))
    assert len(ids) == 11
    assert "tests/test_ é.py::TestIt::test_p[a b]" in ids
    for half in (ids[::2], ids[1::2]):
        assert list(outcomes(run(any_box, {}, ids=half))) == half


@pytest.mark.parametrize(
    ("prefix", "count"),
    [
        ("./tests/sub/", 1),
        ("/testbed/tests/test_ é.py", 9),
        ("tests/test_ é.py::TestIt", 8),
        ("tests/test_ é.py::TestIt::test_p", 7),
    ],
)
def test_a_prefix_selects_what_is_under_it(box, prefix, count):
    assert len(outcomes(run(box, AWKWARD, ids=[prefix]))) == count


@pytest.mark.parametrize("unknown", ["test_a.py::test_o", "test_z.py", "--version", ""])
def test_an_unknown_id_is_named(box, unknown):
    with pytest.raises(InputError, match=unknown or "id"):
        run(box, {"test_a.py": PASSING}, ids=["test_a.py::test_ok", unknown])


def test_more_ids_than_a_command_line_holds(box):
    test = "import pytest\n@pytest.mark.parametrize('n', range(2001))\ndef test_{}(n): pass"
    name = "long" * 300
    ids = [f"test_a.py::test_{name}[{n}]" for n in range(2000)]
    report = run(box, {"test_a.py": test.format(name)}, ids=ids)
    assert [result.id for result in report.results] == ids


@pytest.mark.parametrize("command", ["cd sub && pytest", "cd sub && pytest -c ../ci/tox.ini ."])
def test_ids_start_where_pytest_was_run(any_box, command):
    files = {"pytest.ini": "[pytest]", "ci/tox.ini": "[pytest]", "sub/test_a.py": PASSING}
    assert outcomes(run(any_box, files, command)) == {"test_a.py::test_ok": "passed"}
    assert run(any_box, {}, command, ids=["test_a.py::test_ok"]).ok


def test_doctests_and_subtests(box):
    files = {
        "mod.py": "def f():\n    '>>> 1\\n    1'",
        "test_a.py": """
            import pytest, unittest

            def test_one_skips(subtests):
                with subtests.test(): pytest.skip()
            class Case(unittest.TestCase):
                def test_one_fails(self):
                    for n in range(3):
                        with self.subTest(n): self.assertNotEqual(n, 1)
        """,
    }
    assert outcomes(run(box, files, Suite("pytest", "pytest --doctest-modules"))) == {
        "mod.py::mod.f": "passed",
        "test_a.py::test_one_skips": "passed",
        "test_a.py::Case::test_one_fails": "failed",
    }


def test_xdist_and_coverage(any_box):
    ini = "[pytest]\naddopts = -x -n 2 --cov=. --cov-fail-under=100"
    report = run(any_box, {"pytest.ini": ini, "test_a.py": EVERY_OUTCOME})
    assert len(outcomes(report)) == 8
    assert str(report.tests) == "2 passed, 2 failed, 2 errors, 2 skipped"
    assert report.finished
    chosen = "test_a.py::test_passes"
    assert outcomes(run(any_box, {}, ids=[chosen])) == {chosen: "passed"}


def test_runs_inside_tests_are_not_reported(any_box):
    files = {
        "conftest.py": "pytest_plugins = 'pytester'",
        "test_a.py": """
            import os, subprocess, sys, unittest

            def test_in_process(testdir):
                testdir.makepyfile("def test_inner(): assert False")
                testdir.runpytest_inprocess().assert_outcomes(failed=1)
            def test_subprocess(testdir):
                testdir.makepyfile("def test_inner(): assert False")
                testdir.runpytest_subprocess().assert_outcomes(failed=1)
            def test_unittest():
                unittest.TestSuite([unittest.FunctionTestCase(int)]).run(unittest.TestResult())
            def test_fork():
                if not os.fork(): os._exit(0)
                os.wait()
        """,
    }
    report = run(any_box, files)
    assert len(outcomes(report)) == 4
    assert report.ok


def test_tests_that_patch_the_world(box):
    test = """
        import builtins, freezegun, json, os

        def test_fake_files(fs): assert not os.path.exists("/testbed")
        @freezegun.freeze_time("2000-01-01")
        def test_frozen(): pass
        def test_patched(monkeypatch):
            for owner, name in (builtins, "open"), (json, "dumps"), (os, "write"), (os, "open"):
                monkeypatch.setattr(owner, name, None)
        def test_moves(): os.chdir("/")
        def test_after(): pass
    """
    report = run(box, {"test_a.py": test})
    assert len(outcomes(report)) == 5
    assert report.ok


def test_nothing_is_seen_by_tests_or_left_behind(any_box):
    test = """
        import os, site, sys

        def test_clean():
            assert os.environ["PYTHONPATH"] == "/testbed/lib"
            assert "PYTHONUSERBASE" not in os.environ
            assert "forkyard" not in str((sys.path, site.USER_SITE))
            assert sys.modules["sitecustomize"].OURS
    """
    any_box.run("export PYTHONPATH=/testbed/lib PYTHONDONTWRITEBYTECODE=1")
    report = run(any_box, {"test_a.py": test, "lib/sitecustomize.py": "OURS = True"})
    assert outcomes(report) == {"test_a.py::test_clean": "passed"}
    assert not any_box.run("ls -d .pytest_cache /dev/forkyard/tests-*").stdout


def test_a_hang_that_ignores_signals_is_named_and_the_rest_run(box):
    test = """
        import signal, time

        def test_before(): pass
        def test_hangs():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            while True:
                print("busy")
                time.sleep(0.1)
        def test_after(): pass
    """
    report = run(box, {"test_a.py": test}, "pytest -s", settings=IMPATIENT)
    assert outcomes(report) == {
        "test_a.py::test_before": "passed",
        "test_a.py::test_hangs": "error",
        "test_a.py::test_after": "passed",
    }
    (interruption,) = report.interruptions
    assert "test_a.py::test_hangs" in interruption


def test_a_hang_in_collection_and_one_at_exit(box):
    files = {
        "test_a.py": "import time; time.sleep(999)",
        "test_b.py": """
            import threading
            def test_ok(): threading.Thread(target=threading.Event().wait).start()
        """,
    }
    report = run(box, files, settings=IMPATIENT)
    assert outcomes(report) == {"test_a.py": "error", "test_b.py::test_ok": "passed"}
    assert "collection of test_a.py" in report.interruptions[0]
    assert "after its last test" in report.interruptions[1]


@pytest.mark.parametrize(
    "death", ["ctypes.string_at(0)", "os._exit(0)", "pytest.exit('bye')", "raise KeyboardInterrupt"]
)
def test_a_runner_that_dies_is_started_again(any_box, death):
    test = f"import ctypes, os, pytest\ndef test_dies(): {death}\n{PASSING}"
    report = run(any_box, {"test_a.py": PASSING, "test_b.py": test})
    assert outcomes(report) == {
        "test_a.py::test_ok": "passed",
        "test_b.py::test_dies": "error",
        "test_b.py::test_ok": "passed",
    }
    assert len(report.interruptions) == 1


def test_a_module_that_exits_on_import(any_box):
    report = run(any_box, {"test_a.py": "raise SystemExit(0)", "test_b.py": PASSING})
    assert outcomes(report) == {"test_a.py": "error", "test_b.py::test_ok": "passed"}


def test_restarts_are_bounded(box):
    test = """
        import os, unittest
        class T(unittest.TestCase): pass
        for n in range(30): setattr(T, "test_%02d" % n, lambda self: os._exit(0))
    """
    report = run(box, {"test_a.py": test}, "python -m unittest")
    assert len(report.interruptions) == 20
    assert report.tests.errors == 30
    assert report.results[-1].message == "Never ran"


def test_the_suite_timeout_ends_everything(box):
    test = f"import time\ndef test_slow(): time.sleep(999)\n{PASSING}"
    report = run(box, {"test_a.py": test}, settings=Settings(suite_timeout=6))
    assert outcomes(report) == {"test_a.py::test_slow": "error", "test_a.py::test_ok": "error"}
    assert "suite_timeout" in report.interruptions[0]


@pytest.mark.parametrize(
    ("files", "suite", "cause"),
    [
        ({"conftest.py": "import absent_module"}, PYTEST, "absent_module"),
        ({"pytest.ini": "[pytest]\naddopts = --absent"}, PYTEST, "--absent"),
        ({}, Suite("pytest", "pytest absent.py"), "absent.py"),
        ({}, Suite("pytest", "python -m absent_module"), "absent_module"),
    ],
)
def test_a_runner_that_cannot_start_says_why(any_box, files, suite, cause):
    report = run(any_box, files, suite)
    assert not outcomes(report)
    assert cause in report.interruptions[0]


def test_finding_no_tests_is_finishing(any_box):
    report = run(any_box, {})
    assert (report.finished, report.collected, report.ok) == (True, False, False)


@pytest.mark.parametrize("damage", ["file.write('junk\\n')", "file.truncate(2**40)"])
def test_a_damaged_report_is_no_pass(box, damage):
    test = f"""
        import glob
        def test_damages():
            with open(glob.glob("/dev/forkyard/*/report")[0], "a") as file: {damage}
    """
    report = run(box, {"test_a.py": test})
    assert "damaged" in report.interruptions[0]
    assert not report.tests.passed


def test_failures_before_a_crash_reach_the_log(box):
    test = "import os\ndef test_fails(): import absent_module\ndef test_dies(): os._exit(1)"
    assert "No module named 'absent_module'" in run(box, {"test_a.py": test}).log


def test_a_worker_of_xdist_that_dies(any_box):
    test = f"import os\ndef test_dies(): os._exit(0)\n{PASSING}"
    report = run(any_box, {"test_a.py": test}, Suite("pytest", "python -m pytest -n 1"))
    assert outcomes(report) == {"test_a.py::test_dies": "error", "test_a.py::test_ok": "passed"}


def test_messages_that_are_not_text(any_box):
    test = r"""
        class Mute(Exception):
            def __str__(self): raise OSError
        def test_mute(): raise Mute
        def test_surrogate(): raise ValueError(u"\udc80\x00")
        def test_bytes(): raise ValueError(b"\xff")
    """
    assert set(outcomes(run(any_box, {"test_a.py": test})).values()) == {"failed"}

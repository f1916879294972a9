import pytest
from suites import IMPATIENT, UNITTEST, messages, outcomes, run

from forkyard.errors import InputError
from forkyard.recipes.recipe import Suite

PASSING = """
    import unittest
    class T(unittest.TestCase):
        def test_1(self): pass
        def test_2(self): pass
"""


def test_every_outcome_despite_failfast(any_box):
    test = """
        import unittest

        class T(unittest.TestCase):
            def test_errs(self): raise OSError("broken")
            def test_fails(self): self.fail("wrong")
            def test_passes(self):
                "A docstring"
                print("test_invented (test_a.T) ... ok")
            @unittest.skip("not today")
            def test_skips(self): pass
            @unittest.expectedFailure
            def test_xfails(self): self.fail()
            @unittest.expectedFailure
            def test_xpasses(self): pass
            def test_cleanup(self): self.addCleanup(lambda: 1 / 0)
    """
    suite = Suite("unittest", "python -W error -m unittest discover -f -b -s tests")
    report = run(any_box, {"tests/test_a.py": test}, suite)
    assert outcomes(report) == {
        "test_a.T.test_cleanup": "error",
        "test_a.T.test_errs": "error",
        "test_a.T.test_fails": "failed",
        "test_a.T.test_passes": "passed",
        "test_a.T.test_skips": "skipped",
        "test_a.T.test_xfails": "xfailed",
        "test_a.T.test_xpasses": "xpassed",
    }
    assert messages(report)["test_a.T.test_errs"] == "OSError: broken"
    assert report.finished


def test_shared_fixtures_and_imports_that_fail(any_box):
    fixture = PASSING + "        @classmethod\n        def {}(cls): raise {}"
    files = {
        "tests/test_a.py": fixture.format("setUpClass", "OSError"),
        "tests/test_b.py": fixture.format("setUpClass", "unittest.SkipTest('no')"),
        "tests/test_c.py": fixture.format("tearDownClass", "OSError"),
        "tests/test_d.py": PASSING + "    def setUpModule(): raise OSError",
        "tests/test_e.py": "import absent_module",
    }
    report = run(any_box, files, UNITTEST)
    expected = {"a": "error", "b": "skipped", "c": "passed", "d": "error"}
    assert outcomes(report) == {
        **{f"test_{m}.T.test_{n}": outcome for m, outcome in expected.items() for n in (1, 2)},
        "test_c.T": "error",
        "test_e": "error",
    }
    assert "absent_module" in messages(report)["test_e"]
    assert report.finished and not report.collected


def test_subtests_doctests_and_skipped_modules(box):
    test = """
        '''
        >>> 1
        1
        '''
        import doctest, unittest

        class T(unittest.TestCase):
            def test_one_fails(self):
                for n in range(3):
                    with self.subTest(n): self.assertNotEqual(n, 1)
            def test_é(self):
                with self.subTest(): pass

        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([tests, doctest.DocTestSuite(__name__)])
    """
    skipped = "import unittest; raise unittest.SkipTest('no')"
    assert outcomes(run(box, {"tests/test_a.py": test, "tests/test_b.py": skipped}, UNITTEST)) == {
        "test_a": "passed",
        "test_a.T.test_one_fails": "failed",
        "test_a.T.test_é": "passed",
        "test_b": "skipped",
    }


def test_selection(any_box):
    files = {f"tests/test_{name}.py": PASSING for name in "abcd"} | {"tests/test_e.py": "1 / 0"}
    report = run(any_box, files, UNITTEST, ["test_a.T.test_2", "test_b.T", "./tests/test_c.py"])
    assert len(outcomes(report)) == 5
    assert report.ok
    with pytest.raises(InputError, match=r"test_a\.T\.test_3"):
        run(any_box, {}, UNITTEST, ["test_a.T.test_3"])


def test_a_named_module_that_cannot_be_imported(any_box):
    files = {"p/__init__.py": "", "p/a.py": "import absent_module", "p/b.py": PASSING}
    report = run(any_box, files, Suite("unittest", "python -m unittest p.a p.b"))
    assert outcomes(report) == {"p.a": "error", "p.b.T.test_1": "passed", "p.b.T.test_2": "passed"}
    assert report.uncollected == ("p.a",)


def test_deaths_in_an_import_a_fixture_and_a_test(any_box):
    exits = "__import__('os')._exit(0)"
    files = {
        "tests/test_a.py": exits,
        "tests/test_b.py": PASSING + f"        setUpClass = classmethod(lambda cls: {exits})",
        "tests/test_c.py": PASSING + f"        def test_1(self): {exits}",
    }
    report = run(any_box, files, UNITTEST)
    assert {name for name, outcome in outcomes(report).items() if outcome == "passed"} == {
        "test_c.T.test_2"
    }
    assert [line.partition(") in ")[2] for line in report.interruptions] == [
        "collection of test_a",
        "setUpClass of test_b.T",
        "test_c.T.test_1",
    ]


def test_a_hang_in_c_code(box):
    test = PASSING + "        def test_1(self): sum(range(10**15))"
    report = run(box, {"tests/test_a.py": test}, UNITTEST, settings=IMPATIENT)
    assert outcomes(report) == {"test_a.T.test_1": "error", "test_a.T.test_2": "passed"}


def test_runs_inside_tests_are_not_reported(any_box):
    outer = """
        import os, subprocess, sys, unittest

        EARLY = dict(os.environ)

        class Outer(unittest.TestCase):
            def test_in_process(self):
                unittest.main("inner", argv=["inner"], exit=False)
            def test_subprocess(self):
                subprocess.check_call([sys.executable, "-m", "unittest", "inner"], env=EARLY)

        unittest.main()
    """
    assert outcomes(run(any_box, {"outer.py": outer, "inner.py": PASSING}, "python outer.py")) == {
        "__main__.Outer.test_in_process": "passed",
        "__main__.Outer.test_subprocess": "passed",
    }


def test_only_the_test_that_tried_the_network_is_said_to(any_box):
    tests = """
        import socket, unittest
        class It(unittest.TestCase):
            def test_a(self): self.assertEqual(socket.socket().connect_ex(("192.0.2.1", 80)), 0)
            def test_b(self): self.fail("its own bug")
    """
    said = messages(run(any_box, {"tests/test_it.py": tests}, UNITTEST)).values()
    assert [message.endswith("[tried the network]") for message in said] == [True, False]

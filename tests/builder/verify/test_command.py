import pytest
from suites import IMPATIENT, messages, outcomes, run

from forkyard.errors import InputError

PASSING = {"test_a.py": "def test_ok(): pass"}
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_ok(self): pass"


@pytest.mark.parametrize(
    "command",
    [
        "pytest -k ok -- test_a.py",
        "PYTHONPATH=src pytest",
        "PYTHONNOUSERSITE=1 pytest",
        "coverage run -m pytest",
        "pytest --version && sh check.sh",
        "python -c 'import pytest; pytest.main([])'",
    ],
)
def test_pytest_is_heard_however_it_starts(any_box, command):
    report = run(any_box, PASSING | {"check.sh": "python -m pytest"}, command)
    assert outcomes(report) == {"test_a.py::test_ok": "passed"}
    assert report.ok


def test_django(box):
    files = {
        "app/__init__.py": "",
        "app/tests.py": CASE.replace("unittest.", "django.test.").replace(
            "unittest", "django.test"
        ),
        "conf.py": "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}",
    }
    report = run(box, files, "python -m django test --settings conf")
    assert outcomes(report) == {"app.tests.T.test_ok": "passed"}


def test_later_runners_are_reached_after_a_restart(box):
    files = PASSING | {"case.py": CASE, "dies.py": "import os\ndef test_dies(): os._exit(1)"}
    command = "python -m unittest case && pytest dies.py && pytest test_a.py"
    assert outcomes(run(box, files, command)) == {
        "case.T.test_ok": "passed",
        "dies.py::test_dies": "error",
        "test_a.py::test_ok": "passed",
    }


@pytest.mark.parametrize(("status", "outcome"), [(0, "passed"), (3, "failed")])
def test_without_a_runner_the_exit_status_is_the_result(box, status, outcome):
    command, heard = f"echo '5 passed'; exit {status}", []
    report = run(box, {}, command, on_output=heard.append)
    assert outcomes(report) == {command: outcome}
    assert "exit status" in messages(report)[command]
    assert b"".join(heard).decode() == report.log == "5 passed\n"
    assert outcomes(run(box, {}, command, ids=[command])) == {command: outcome}


def test_an_unseen_id_is_unknown_unless_the_command_failed_before_any_runner(box):
    assert outcomes(run(box, {}, "exit 3", ids=["other"])) == {"other": "error"}
    with pytest.raises(InputError, match="other"):
        run(box, {}, "true", ids=["other"])


def test_a_failure_outside_the_runner_counts(box):
    command = "pytest && false"
    assert outcomes(run(box, PASSING, command)) == {
        "test_a.py::test_ok": "passed",
        command: "failed",
    }


def test_a_runner_that_finds_nothing_is_no_pass(box):
    assert not run(box, {}, "pytest || true").results


def test_a_silent_command_is_stopped_with_all_it_started(box):
    command = "setsid sleep 999 & sleep 999"
    assert outcomes(run(box, {}, command, settings=IMPATIENT)) == {command: "error"}
    assert "sleep" not in box.run("cat /proc/[0-9]*/comm").stdout


def test_coverage_does_not_measure_the_reporter(any_box):
    report = run(any_box, PASSING, "coverage run -m pytest && coverage report --fail-under=100")
    assert outcomes(report) == {"test_a.py::test_ok": "passed"}

"""Each rule, against what the installers really print."""

import pytest
from python_projects import build, packages_of, propose, pyproject, setup_py

from forkyard.ecosystems.protocol import Failure
from forkyard.ecosystems.python.provider import Python

APP = {"app.py": "", ".python-version": "3.8"}
BACKEND = """
    from setuptools.build_meta import build_sdist, build_wheel
"""


@pytest.fixture
def rules(store, tmp_path):
    def applied(files, **options):
        built = build(tmp_path, APP | files, **options)
        assert built.verdict == "built", built.cause
        return [repair.rule for repair in built.repairs]

    return applied


@pytest.mark.parametrize("python", ["3.8", "2.7"])
def test_absent_at_date(rules, python):
    assert rules({"requirements.txt": "atomicwrites"}, python=python) == ["absent-at-date"]


def test_not_on_the_index(rules):
    assert rules({"requirements.txt": "six\npywin32==228"}) == ["not-on-the-index"]


def test_missing_pkg_resources(rules):
    files = {"setup.py": "import pkg_resources\n" + setup_py()["setup.py"]}
    assert rules(files, python="3.12", date="2026-06-01") == ["missing-pkg-resources"]


def test_older_than_python(rules):
    assert rules({"requirements.txt": "greenlet"}, python="3.12") == ["older-than-python"]


def test_unusable_pins(rules):
    lock = '[[package]]\nname = "six"\nversion = "1.10.0"\n'
    assert rules({"requirements.txt": "six>=1.12", "uv.lock": lock}) == ["unusable-pins"]


def test_nothing_to_package(rules):
    files = pyproject('dependencies = ["six"]') | {"one/a.py": "", "two/b.py": ""}
    assert rules(files) == ["nothing-to-package"]


def test_unknown_version(rules):
    files = setup_py("use_scm_version=True, setup_requires=['setuptools_scm']")
    assert rules(files) == ["unknown-version"]


def test_no_editable_install(rules):
    files = pyproject("""
        [build-system]
        requires = ["setuptools", "wheel"]
        build-backend = "backend"
        backend-path = ["tools"]
    """)
    files["tools/backend.py"] = BACKEND
    assert rules(files, date="2024-01-01") == ["no-editable-install"]


def test_an_unknown_failure_has_no_repair(tmp_path):
    recipe = propose(tmp_path, setup_py())[0]
    assert Python().repair(recipe, Failure(packages_of(recipe), "error: who knows")) is None

"""Each rule for a failed installation, against what the installers really print."""

import pytest
from python_projects import TEST, build, pyproject, setup_py
from web import serving

import forkyard

pytestmark = pytest.mark.slow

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


def test_yanked_release(rules):
    files = {"requirements.txt": "attrs>21,<21.2"}
    assert rules(files, date="2021-06-01") == ["yanked-release"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "six\npywin32==228"},
        setup_py("install_requires=['six', 'pywin32==228']"),
    ],
    ids=["listed", "in-metadata"],
)
def test_not_for_this_system(rules, files):
    assert rules(files) == ["not-for-this-system"]


def test_unreachable_url(rules):
    files = {"requirements.txt": "six\nprivate @ git+file:///nowhere/private.git"}
    assert rules(files) == ["unreachable-url"]


def test_a_lost_wheel_of_a_well_known_package_comes_from_the_index(store, tmp_path, monkeypatch):
    with serving(lambda request: (404, {}, b"")) as url:
        site = url.replace("127.0.0.1", "localhost")
        monkeypatch.setenv("FORKYARD_BUILD_ALLOW", site.removeprefix("http://"))
        listed = f"six @ {site}/six-1.12.0%2Bpatched-py3-none-any.whl"
        built = build(tmp_path, APP | {"requirements.txt": listed})
    with forkyard.Sandbox(built.name) as box:
        assert box.run("python -c 'import six; print(six.__version__)'").stdout == "1.12.0\n"


def test_a_dependencys_own_unusable_pin(rules):
    part = setup_py("install_requires=['six==0.0.404']")["setup.py"]
    files = {"requirements.txt": "./part", "part/setup.py": part}
    assert rules(files) == ["unusable-pin"]


def test_unusable_pin(rules):
    assert rules({"requirements.txt": "six==1.99"}) == ["unusable-pin"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "six>=1.12", "uv.lock": '[[package]]\nname="six"\nversion="1.10.0"'},
        {"requirements.txt": "requests==2.24.0\nidna==2.0"},
        setup_py("install_requires=['requests==2.24.0', 'idna==2.0']"),
    ],
    ids=["lock", "list", "metadata"],
)
def test_conflicting_requirements(rules, files):
    assert rules(files) == ["conflicting-requirements"]


def test_missing_pkg_resources(rules):
    files = {"setup.py": "import pkg_resources\n" + setup_py()["setup.py"]}
    assert rules(files, python="3.12", date="2026-06-01") == ["missing-pkg-resources"]


@pytest.mark.parametrize(
    "start", ["import six", "try: import six\nexcept: exit('Error: Six 1.0 or later is required')"]
)
def test_undeclared_build_dependency(rules, start):
    files = {"setup.py": f"{start}\n" + setup_py()["setup.py"]}
    assert rules(files) == ["undeclared-build-dependency"]


def test_setup_py_as_script(store, tmp_path):
    check = "import __main__\nassert __main__.__file__.endswith('setup.py')\n"
    files = {"setup.py": check + "setup_requires = ['six']\n" + setup_py()["setup.py"]}
    built = build(tmp_path, APP | files | TEST)
    assert (built.verdict, built.repairs[-1].rule) == ("verified", "setup-py-as-script")


def test_older_than_python(rules):
    assert rules({"requirements.txt": "greenlet"}, python="3.12") == ["older-than-python"]


def test_an_unbuildable_dependency_is_left_out_only_if_tests_show_it_unneeded(store, tmp_path):
    files = APP | {"requirements.txt": "six\nfunctools32"}  # Its setup.py refuses Python 3.
    assert build(tmp_path, files, python="3.8").verdict == "failed"
    built = build(tmp_path, files | TEST, python="3.8")
    assert (built.verdict, built.repairs[-1].rule) == ("verified", "unbuildable-dependency")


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


def test_a_version_that_old_setuptools_spoils(store, tmp_path):
    dated = setup_py("") | {"setup.cfg": "[egg_info]\ntag_build = .dev\ntag_date = 1"}
    built = build(tmp_path, APP | dated | TEST, python="3.6", date="2019-04-11")
    assert (built.verdict, built.repairs[-1].rule) == ("verified", "unbuildable-project")


def test_unbuildable_project(store, tmp_path):
    broken = setup_py("install_requires=['six'], long_description=open('MISSING').read()")
    assert build(tmp_path, APP | broken).verdict == "failed"
    built = build(tmp_path, APP | broken | TEST)
    assert [repair.rule for repair in built.repairs] == ["unbuildable-project"]
    with forkyard.Sandbox(built.name) as box:
        assert box.run("cd / && python -c 'import app, six'").exit_code == 0

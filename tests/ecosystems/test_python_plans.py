import pytest
from python_projects import (
    CHECKOUT,
    TEST,
    packages,
    packages_of,
    propose,
    pyproject,
    setup_py,
    sources,
)

from forkyard.recipes.recipe import Apt, Suite, Variables

CASE = "import unittest\nclass It(unittest.TestCase):\n    def test_it(self): pass\n"
TOX = """
    [tox]
    envlist = lint, py{38,311}-{lowest,django32,django42,devel}
    [base]
    deps = pretend
    [testenv]
    setenv = DJANGO_SETTINGS_MODULE = tests.settings
    deps =
        {[base]deps}
        -r{toxinidir}/more.txt
        lowest: six==1.0
        django32: django==3.2.*
        django42: django==4.2.*
        py38,py39: backport
        !py38: pytest
    commands = {envpython} -m coverage run -m pytest -n 2 --cov demo {posargs:tests}
    [testenv:lint]
    deps = flake8
    commands = flake8
"""
JOBS = {
    "tox.toml": """
        env_list = ["3.11"]
        [env_run_base]
        deps = ["pytest", "pretend"]
        commands = [["pytest", {replace = "posargs", default = ["tests"], extend = true}]]
    """,
    "noxfile.py": """
        import nox
        DEPS = ["pytest", "pretend"]
        @nox.session(python=["3.10", "3.11"])
        def tests(session):
            session.install("-e", ".", *DEPS)
            session.run("pytest", *(session.posargs or ["tests"]))
    """,
    ".github/workflows/ci.yml": """
        jobs:
          windows: {runs-on: windows-latest, steps: [{run: pip install a b c && pytest}]}
          linux:
            steps:
              - run: |
                  python -m pip install --upgrade pip flake8 pytest pretend
                  if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
              - run: pytest tests --junitxml out.xml
    """,
    ".travis.yml": "install: pip install pytest pretend coveralls\nscript: py.test tests",
    ".gitlab-ci.yml": "before_script: [pip install pytest pretend]\nunit: {script: [pytest tests]}",
}


def command(folder, files):
    return propose(folder, setup_py() | files)[0].suite.command


def test_projects_share_every_step_before_their_own(tmp_path):
    one = propose(tmp_path / "a", setup_py() | TEST)[0].steps
    other = propose(tmp_path / "b", {"app.py": ""}, apt=("curl",))[0].steps
    assert other[:6] == (*one[:4], Apt(("curl",)), CHECKOUT)


def test_no_project(tmp_path):
    assert propose(tmp_path, {"README.md": "", "main.go": ""}) == []


def test_no_tests(tmp_path):
    recipe = propose(tmp_path, setup_py() | {"demo.py": ""})[0]
    assert (recipe.suite, packages_of(recipe).requirements) == (None, ())


def test_loose_files_get_their_well_known_imports_and_a_path(tmp_path):
    recipe = propose(tmp_path, {"app.py": "import yaml, os, unheard_of"} | TEST)[0]
    assert packages_of(recipe).requirements == ("pytest", "pyyaml")
    assert "/testbed " in recipe.steps[-1].command


def test_a_project_in_a_subfolder(tmp_path):
    files = {f"server/{name}": text for name, text in (setup_py() | TEST).items()}
    recipe = propose(tmp_path, files | {"docs/requirements.txt": "sphinx"})[0]
    assert packages_of(recipe).projects[0].path == "server"
    assert recipe.suite.directory == "/testbed/server"


def test_a_project_may_be_named_like_a_folder_of_examples(tmp_path):
    files = {"demo/sample/__init__.py": "import yaml", "demo/tests/test_a.py": "def test(): 1"}
    recipe = propose(tmp_path, files)[0]
    assert packages_of(recipe).requirements == ("pytest", "pyyaml")
    assert recipe.suite.directory == "/testbed/demo"


def test_tox_follows_the_newest_ordinary_environment(tmp_path):
    recipe = propose(tmp_path, setup_py() | TEST | {"tox.ini": TOX, "more.txt": "idna"})[0]
    step = packages_of(recipe)
    assert step.python == "3.11"
    assert step.requirements == ("pretend", "idna", "django==4.2.*", "pytest", "pytest-django")
    assert recipe.suite.command == "python -m pytest tests"
    assert recipe.steps[-1] == Variables({"DJANGO_SETTINGS_MODULE": "tests.settings"})


def test_tox_environments_for_other_pythons_still_give_their_dependencies(tmp_path):
    tox = "[tox]\nenvlist = py36-a\n[testenv]\ndeps = a: pretend\ncommands = ./check.sh"
    step = packages(tmp_path, setup_py() | TEST | {"tox.ini": tox}, python="3.12")
    assert step.requirements == ("pretend", "pytest")


def test_benchmarks_run_once(tmp_path):
    files = TEST | {"requirements-test.txt": "pytest-benchmark"}
    assert command(tmp_path, files) == "python -m pytest --benchmark-disable"


@pytest.mark.parametrize("name", JOBS)
def test_jobs(tmp_path, name):
    recipe = propose(tmp_path, setup_py() | TEST | {name: JOBS[name]})[0]
    assert packages_of(recipe).requirements == ("pytest", "pretend")
    assert (recipe.suite.command, sources(recipe, "tests")) == ("python -m pytest tests", [name])


def test_only_the_ordinary_test_requirements_are_taken(tmp_path):
    files = {
        "requirements/tests.txt": "pytest\nsix\nblack",
        "requirements/tests-min.txt": "six==1.0",
        "requirements/docs.txt": "pillow",
    }
    assert packages(tmp_path, setup_py() | TEST | files).requirements == ("pytest", "six")


def test_a_compiled_file_pins_its_input(tmp_path):
    files = {
        "requirements-dev.in": "pytest\nsphinx",
        "requirements-dev.txt": "pytest==8.0\nbabel==2.0",
    }
    step = packages(tmp_path, setup_py() | TEST | files)
    assert (step.requirements, step.constraints) == (("pytest",), ("pytest==8.0", "babel==2.0"))


def test_plugins_that_the_settings_and_tests_use(tmp_path):
    files = {
        "pytest.ini": "[pytest]\naddopts = --cov=demo\ntimeout = 5",
        "test_a.py": "def test(mocker):\n    mocker.patch('a')",
    }
    step = packages(tmp_path, setup_py() | files)
    assert step.requirements == ("pytest", "pytest-cov", "pytest-timeout", "pytest-mock")


def test_optional_dependencies_that_tests_would_skip_without(tmp_path):
    files = pyproject(
        'optional-dependencies = {yaml = ["PyYAML>=5"], gpu = ["torch"], x = ["lxml"]}'
    )
    files["test_a.py"] = "pytest.importorskip('yaml')\npytest.importorskip('torch')\ndef test(): 1"
    assert packages(tmp_path, files).requirements == ("pytest", "PyYAML>=5")


def test_the_project_never_comes_from_the_index(tmp_path):
    files = setup_py() | TEST | {"test-requirements.txt": "Demo==0.9\npytest"}
    assert packages(tmp_path, files).requirements == ("pytest",)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (TEST, "pytest"),
        (TEST | {"examples/test_example.py": CASE}, "pytest tests"),
        ({"tests.py": CASE}, "unittest discover"),
        ({"t/test_a.py": CASE}, "unittest discover -s t"),
        ({"t/test_a.py": CASE, "t/__init__.py": ""}, "unittest discover -s t -t ."),
        ({"t/test_a.py": CASE, "t/deep/test_b.py": CASE}, "pytest"),
        ({"tests.py": "def test(): pass"}, "pytest -o 'python_files=test_*.py *_test.py tests.py'"),
        ({"t/a_tests.py": CASE}, "pytest -o 'python_files=test_*.py *_test.py *_tests.py'"),
        (
            TEST | {".travis.yml": "script: pytest -x -k fast --doctest-modules"},
            "pytest --doctest-modules",
        ),
        (
            TEST | {"more/test_b.py": CASE, ".travis.yml": "script: [pytest tests, pytest more]"},
            "pytest tests more",
        ),
        (
            {"t/test_a.py": CASE, ".travis.yml": "script: python -m unittest discover -s t"},
            "unittest discover -s t",
        ),
    ],
)
def test_commands(tmp_path, files, expected):
    assert command(tmp_path, files) == f"python -m {expected}"


def test_djangos_runner(tmp_path):
    files = {"manage.py": "import django", "shop/tests.py": CASE}
    assert command(tmp_path, files) == "python manage.py test"


@pytest.mark.parametrize(("given", "requirements"), [("pytest -q", ("pytest",)), ("./check", ())])
def test_the_users_command_wins(tmp_path, given, requirements):
    recipe = propose(tmp_path, setup_py(), suite=Suite("command", given))[0]
    assert (recipe.suite.command, packages_of(recipe).requirements) == (given, requirements)


def suite_of(folder, script, files):
    workflow = {".github/workflows/ci.yml": f"jobs: {{test: {{steps: [{{run: '{script}'}}]}}}}"}
    return propose(folder, workflow | files)[0].suite.command


@pytest.mark.parametrize(("other", "paths"), [("e2e", " tests/unit"), ("more", "")])
def test_a_job_narrows_the_configured_suite_only_by_unusual_folders(tmp_path, other, paths):
    files = {f"tests/{folder}/test_it.py": "def test_it(): pass" for folder in ("unit", other)}
    files["pytest.ini"] = "[pytest]\ntestpaths = tests"
    assert suite_of(tmp_path, "pytest tests/unit", files) == f"python -m pytest{paths}"


def test_a_job_may_give_unittest_several_patterns(tmp_path):
    files = {f"{folder}/test_it.py": "def test_it(): pass" for folder in "abc"}
    script = "python -m unittest a/test_*.py && python -m unittest b/test_*.py"
    assert suite_of(tmp_path, script, files) == "python -m unittest a/test_it.py b/test_it.py"


@pytest.mark.parametrize(("test", "is_taken"), [("import toolz", False), ("import torch", True)])
def test_gigabytes_are_planned_only_for_tests_that_import_them(tmp_path, test, is_taken):
    files = pyproject('optional-dependencies = {test = ["torch"]}')
    step = packages(tmp_path, files | {"tests/test_it.py": f"{test}\ndef test_it(): pass"})
    assert ("torch" in step.requirements + step.expected) == is_taken


def test_a_tox_environment_that_holds_nothing_back_is_preferred(tmp_path):
    tox = """
        [tox]
        envlist = py311-test{,-numpy121,-oldestdeps}
        [testenv]
        deps =
            pytest
            numpy121: numpy==1.21.*
            oldestdeps: six==1.0
        commands = pytest
    """
    step = packages(tmp_path, setup_py() | TEST | {"tox.ini": tox}, python="3.11")
    assert step.requirements == ("pytest",)

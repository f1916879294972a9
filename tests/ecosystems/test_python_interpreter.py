import pytest
from python_projects import TEST, day, packages, packages_of, propose, pyproject, setup_py, sources

from forkyard.errors import InputError
from forkyard.recipes.recipe import Toolchain


def classified(*versions):
    return setup_py(f"classifiers={[f'Programming Language :: Python :: {v}' for v in versions]}")


WORKFLOW = """
    jobs:
      test:
        strategy: {matrix: {python-version: [3.9, 3.10, 3.12-dev]}}
        steps: [{run: pytest}]
"""


@pytest.mark.parametrize(
    ("files", "date", "python", "source"),
    [
        (setup_py(), "2020-04-01", "3.7", "default"),
        (setup_py(), "2020-09-01", "3.8", "default"),
        (setup_py(), "2012-01-01", "3.6", "default"),
        (classified("3.7", "3.8"), "2020-04-01", "3.8", "setup.py"),
        (classified("3.7", "3.8"), "2019-10-20", "3.7", "setup.py"),
        (classified("3.4"), "2024-09-01", "3.8", "setup.py"),
        (pyproject('requires-python = ">=3.13"'), "2024-06-01", "3.13", "pyproject.toml"),
        (setup_py("python_requires='>=3.6.*, <3.9'"), "2024-06-01", "3.8", "setup.py"),
        (setup_py() | {".python-version": "3.9.7\n"}, "2024-06-01", "3.9", ".python-version"),
        (
            setup_py() | {".github/workflows/a.yml": WORKFLOW},
            "2024-06-01",
            "3.10",
            ".github/workflows/a.yml",
        ),
        ({"requirements.txt": "numpy==1.19.5"}, "2024-06-01", "3.9", "requirements.txt"),
        ({"requirements.txt": "numpy>=1.19,<3"}, "2024-06-01", "3.11", "default"),
        (classified("2.7", "3.6"), "2018-01-01", "3.6", "setup.py"),
        (classified("2.7"), "2018-01-01", "2.7", "setup.py"),
        ({"setup.py": "print 'hello'\n"}, "2024-06-01", "2.7", "setup.py"),
        ({"app.py": "print 'hello'\n"}, "2024-06-01", "2.7", "app.py"),
    ],
)
def test_choice(tmp_path, files, date, python, source):
    recipe = propose(tmp_path, files, date)[0]
    assert (packages_of(recipe).python, sources(recipe, "python")) == (python, [source])


def test_a_date_in_the_future_gets_a_python_that_exists(tmp_path):
    assert int(packages(tmp_path, setup_py(), date="2099-01-01").python[2:]) in range(14, 40)


def test_a_later_as_of_moves_only_the_packages(tmp_path):
    step = packages(tmp_path, setup_py(), date="2020-09-01", as_of=day("2025-01-01"))
    assert (step.python, step.as_of, step.later) == ("3.8", day("2025-01-01"), {})


def test_an_exact_requirement_is_met(tmp_path):
    steps = propose(tmp_path, pyproject('requires-python = "==3.10.4"'))[0].steps
    toolchain = next(step for step in steps if isinstance(step, Toolchain))
    assert toolchain.packages[0] == "python >=3.10.4,<=3.10.4"


def test_python_2_is_a_fallback_for_projects_that_predate_3_6(tmp_path):
    recipes = propose(tmp_path, classified("2.7", "3.4"), "2015-01-01")
    assert [packages_of(recipe).python for recipe in recipes] == ["3.6", "2.7"]


def test_a_newer_python_gets_tools_that_run_on_it(tmp_path):
    files = setup_py("tests_require=['pytest==5.0', 'six==1.12']") | TEST
    step = packages(tmp_path, files, date="2020-01-01", python="3.12")
    assert step.requirements == ("pytest", "six==1.12")
    assert min(step.later["pytest"], step.later["setuptools"]) > day("2023-10-02")


@pytest.mark.parametrize("python", ["", "3", "3.5", "3.99", "4.0", "pypy3", "3.8; true", "3.7"])
def test_an_unusable_python(tmp_path, python):
    with pytest.raises(InputError, match="--python"):
        propose(tmp_path, pyproject('requires-python = ">=3.8"'), python=python)


@pytest.mark.parametrize(
    ("requires", "backend", "date", "link"),
    [
        ("setuptools", "setuptools.build_meta", "2020-01-01", "backend"),
        ("setuptools<60", "setuptools.build_meta", "2024-01-01", "wheel"),
        ("setuptools==69.0.0", "setuptools.build_meta", "2024-01-01", "backend"),
        ("flit_core>=3.2,<4", "flit_core.buildapi", "2024-01-01", "backend"),
        ("flit_core>=2,<3", "flit_core.buildapi", "2024-01-01", "wheel"),
        ("poetry-core", "poetry.core.masonry.api", "2021-01-01", "wheel"),
    ],
)
def test_editable_where_the_backend_can(tmp_path, requires, backend, date, link):
    files = pyproject(f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"')
    assert packages(tmp_path, files, date=date).projects[0].link == link

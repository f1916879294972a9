import json

import pytest
from python_projects import TEST, packages, packages_of, propose, pyproject, setup_py, sources

from forkyard.ecosystems.python.formats.poetry import specifier
from forkyard.errors import InputError
from forkyard.recipes.recipe import PythonProject

POETRY = """
    [tool.poetry]
    name = "demo"
    [tool.poetry.dependencies]
    python = ">=3.8,<3.11"
    six = "^1.15"
    idna = {version = "~3.1", optional = true}
    tomli = {version = "*", python = "<3.8"}
    [tool.poetry.group.test.dependencies]
    pytest = "^7"
    [tool.poetry.group.docs.dependencies]
    pillow = "*"
"""


def test_pep_621(tmp_path):
    files = pyproject("""
        dependencies = ["six>=1", "pywin32; sys_platform == 'win32'"]
        optional-dependencies = {test = ["pytest"], gpu = ["torch"]}
    """)
    step = packages(tmp_path, files | TEST)
    assert step.projects == (PythonProject(extras=("test",)),)
    assert (step.expected, step.requirements) == (("six>=1", "pytest"), ())


def test_dependency_groups_include_each_other_and_the_projects_extras(tmp_path):
    files = pyproject("""
        optional-dependencies = {fast = ["ujson"]}
        [dependency-groups]
        base = ["pytest>=8", {include-group = "test"}]
        test = [{include-group = "base"}, "demo[fast]"]
    """)
    step = packages(tmp_path, files | TEST)
    assert (step.requirements, step.projects[0].extras) == (("pytest>=8",), ("fast",))


@pytest.mark.parametrize(
    "code",
    [
        "A = ['six']\nsetup(install_requires=A + ['idna'])",
        "A = ['six']\nA.append('idna')\nargs = dict(install_requires=A)\nsetup(**args)",
        "def main():\n  setup(install_requires='six\\nidna')\nif __name__ == '__main__':\n  main()",
        "A = ['six', 'idna']\nif sys.version_info < (3,):\n  A += ['x']\nsetup(install_requires=A)",
        "with open('deps') as f:\n  A = f.read().splitlines()\nsetup(install_requires=A)",
        "setup(install_requires=(Path(__file__).parent / 'deps').read_text().split('\\n'))",
        "def read(*p):\n  return [x.strip() for x in open(join(dirname(__file__), *p))]\n"
        "setuptools.setup(install_requires=read('deps'))",
    ],
)
def test_setup_py_idioms(tmp_path, code):
    step = packages(tmp_path, {"setup.py": code, "deps": "six\n# why\nidna\n"})
    assert step.expected == ("six", "idna")


@pytest.mark.parametrize(
    "code",
    [
        "a = 'x'\n" + "a = a + a\n" * 200,
        "def f():\n  f(); f(); f()\nf()\n",
        "a = [1]\n" + "a.extend(a)\n" * 200,
        "a = list('x')\na = [a, a, a, a]\nfor b in a:\n  for c in a:\n    a += a\n",
    ],
)
def test_setup_py_that_grows_without_end(tmp_path, code):
    assert packages(tmp_path, {"setup.py": code + "setup(install_requires=['six'])"}).projects


def test_setup_cfg(tmp_path):
    config = """
        [options]
        python_requires = <3.10
        install_requires = file: deps.in
        [options.extras_require]
        testing =
            pytest
    """
    step = packages(tmp_path, setup_py() | TEST | {"setup.cfg": config, "deps.in": "six"})
    assert (step.python, step.expected) == ("3.9", ("six", "pytest"))


def test_pkg_info_fills_in_what_setup_py_computes(tmp_path):
    info = "Name: demo\nVersion: 2.1\nRequires-Python: <3.9\nRequires-Dist: six\n\nName: no\n"
    step = packages(tmp_path, setup_py("**compute()") | {"PKG-INFO": info})
    assert (step.python, step.expected) == ("3.8", ("six",))


def test_poetry(tmp_path):
    step = packages(tmp_path, {"pyproject.toml": POETRY} | TEST)
    assert (step.python, step.expected) == ("3.10", ("six<2,>=1.15",))
    assert step.requirements == ("pytest<8,>=7",)
    assert "poetry.core.masonry.api" in step.stand_ins["pyproject.toml"]


def test_poetry_without_a_package(tmp_path):
    text = POETRY.replace('name = "demo"', "package-mode = false")
    step = packages(tmp_path, {"pyproject.toml": text})
    assert (step.projects, step.requirements[0]) == ((), "six<2,>=1.15")


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("^19.3b0", ">=19.3b0,<20"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2 < 1.5", ">=1.2,<1.5"),
        ("~2.7 || ^3.5", ">=2.7,<4"),
        ("*", ""),
    ],
)
def test_poetry_constraints(constraint, expected):
    assert specifier(constraint) == expected


@pytest.mark.parametrize(
    "table",
    [
        '[tool.pdm.dev-dependencies]\ntest = ["pytest", "pretend"]',
        '[tool.uv]\ndev-dependencies = ["pytest", "ruff", "pretend"]',
        '[tool.hatch.envs.default]\ndependencies = ["pytest", "pretend"]\n'
        'scripts = {test = "pytest {args:tests}"}',
    ],
)
def test_project_managers(tmp_path, table):
    assert packages(tmp_path, pyproject(table) | TEST).requirements == ("pytest", "pretend")


def test_uv_workspace_members_never_come_from_the_index(tmp_path):
    files = pyproject('dependencies = ["core", "six"]\n[tool.uv.workspace]\nmembers = ["libs/*"]')
    files["libs/a/pyproject.toml"] = '[project]\nname = "core"\nversion = "1"'
    step = packages(tmp_path, files)
    assert ([p.path for p in step.projects], step.expected) == ([".", "libs/a"], ("six",))


def test_pipenv(tmp_path):
    pipfile = """
        [packages]
        six = "*"
        requests = {version = ">=2", extras = ["socks"]}
        [dev-packages]
        pytest = "*"
        [requires]
        python_version = "3.9"
    """
    lock = json.dumps({"default": {"six": {"version": "==1.15.0"}}})
    step = packages(tmp_path, {"Pipfile": pipfile, "Pipfile.lock": lock} | TEST)
    assert (step.python, step.constraints) == ("3.9", ("six==1.15.0",))
    assert step.requirements == ("six", "requests[socks]>=2", "pytest")


def test_conda(tmp_path):
    environment = """
        dependencies:
          - python=3.10
          - conda-forge::numpy=1.24=py310_0
          - matplotlib-base >=3
          - libgcc-ng
          - pip
          - pip: [six==1.16.0]
    """
    step = packages(tmp_path, {"environment.yml": environment})
    assert step.python == "3.10"
    assert step.requirements == ("numpy==1.24.*", "matplotlib>=3", "six==1.16.0")


def test_requirements_files(tmp_path):
    main = """
        -i https://index.invalid/simple
        -r more/base.txt  # why
        -c limits.txt
        -e .
        six==1.16.0 \\
            --hash=sha256:00
        -e git+https://me:secret@git.invalid/a.git@v1#egg=thing
        idna @ file:///conda/build/idna
    """
    files = {"more/base.txt": "-r ../requirements.txt\ntoml", "limits.txt": "toml<1"}
    step = packages(tmp_path, files | {"requirements.txt": main})
    thing = "thing @ git+https://git.invalid/a.git@v1"
    assert step.requirements == ("toml", "six==1.16.0", thing, "idna")
    assert step.constraints == ("toml<1",)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("uv.lock", "package"),
        ("poetry.lock", "package"),
        ("pdm.lock", "package"),
        ("pylock.toml", "packages"),
    ],
)
def test_locks_pin_other_packages_only(tmp_path, name, key):
    locked = [("six", "1.15.0"), ("demo", "0.1"), ("idna", "2.0"), ("idna", "3.0")]
    text = "".join(f'[[{key}]]\nname = "{n}"\nversion = "{v}"\n' for n, v in locked)
    recipes = propose(tmp_path, pyproject() | {name: text})
    assert packages_of(recipes[0]).constraints == ("six==1.15.0",)
    assert sources(recipes[0], "dependencies") == [name]
    assert packages_of(recipes[-1]).constraints == ()


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("pyproject.toml", "[project]\nname = demo\n", 2),
        ("pyproject.toml", '[project]\nname = "a"\ndependencies = "six"\n', 3),
        ("pyproject.toml", '[project]\nname = "a"\ndependencies = ["six =! 1"]\n', 3),
        ("setup.py", "from setuptools import setup\nsetup(name='a'\n", 2),
        ("setup.cfg", "[metadata]\nname\n", 2),
        ("requirements.txt", "six\n\nsix = 1\n", 3),
        ("Pipfile", "[packages\n", 1),
        ("environment.yml", "dependencies:\n\t- six\n", 2),
    ],
)
def test_a_malformed_manifest_is_named(tmp_path, name, text, line):
    with pytest.raises(InputError, match=f"{name}, line {line} is malformed"):
        propose(tmp_path, {name: text})


@pytest.mark.parametrize(
    "name",
    [
        "tox.ini",
        "noxfile.py",
        ".travis.yml",
        "requirements.txt",
        "docs-requirements.txt",
        "uv.lock",
    ],
)
def test_malformed_evidence_is_passed_over(tmp_path, name):
    assert packages(tmp_path, pyproject() | TEST | {name: "test: [ = }"}).requirements == (
        "pytest",
    )


SAVED = {
    "bom": lambda name, text: (name, text.encode("utf-8-sig")),
    "utf-16": lambda name, text: (name, text.replace("\n", "\r\n").encode("utf-16")),
    "case": lambda name, text: (name.title(), text.encode()),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    "files", [pyproject('dependencies = ["six"]\n'), setup_py("install_requires=['six']")]
)
def test_manifests_as_people_save_them(tmp_path, files, save):
    step = packages(tmp_path, dict(save(*file) for file in files.items()))
    assert (step.expected, step.stand_ins) == (("six",), files)

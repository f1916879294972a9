import pytest
from python_projects import build, pyproject, setup_py

import forkyard

pytestmark = pytest.mark.usefixtures("store")

CODE = {
    "src/demo/__init__.py": "ANSWER = 42\n",
    "tests/test_demo.py": "import demo, six\ndef test_answer():\n    assert demo.ANSWER == 42\n",
}
ARGUMENTS = "version='1', packages=['demo'], package_dir={'': 'src'}, install_requires=['six']"
SETUPTOOLS = setup_py(ARGUMENTS) | CODE
POETRY = """
    [tool.poetry]
    name = "demo"
    version = "1"
    description = ""
    authors = []
    dependencies = {python = "~3.8", six = "^1.10"}
"""
EXTENSION = {
    "setup.py": f"""
        from setuptools import Extension, setup
        setup(name="demo", ext_modules=[Extension("demo.fast", ["fast.c"])], {ARGUMENTS})
    """,
    "fast.c": """
        #include <Python.h>
        static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, NULL};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
    """,
    "tests/test_fast.py": "def test_import():\n    import demo.fast\n",
}


def answer_after_an_edit(built, module="src/demo/__init__.py"):
    with forkyard.Sandbox(built.name) as box:
        box.write(f"/testbed/{module}", b"ANSWER = 'edited'\n")
        return box.run("cd / && python -c 'import demo; print(demo.ANSWER)'").stdout.strip()


@pytest.mark.parametrize(
    ("files", "options"),
    [
        pytest.param(SETUPTOOLS, {"python": "2.7"}, id="2.7"),
        pytest.param(CODE | EXTENSION, {"python": "3.6"}, id="3.6-extension"),
        pytest.param(CODE | pyproject('dependencies = ["six"]'), {"python": "3.6"}, id="3.6-toml"),
        pytest.param(CODE | EXTENSION, {}, id="extension"),
        pytest.param(SETUPTOOLS, {"python": "3.12"}, id="newer-python"),
        pytest.param(CODE | {"pyproject.toml": POETRY}, {}, id="old-poetry"),
        pytest.param(CODE | {"pyproject.toml": POETRY}, {"date": "2024-01-01"}, id="poetry"),
        pytest.param(CODE | {"requirements.txt": "six"}, {}, id="no-package"),
    ],
)
@pytest.mark.slow
def test_verifies_and_an_edit_takes_effect(tmp_path, files, options):
    built = build(tmp_path, files, **options)
    assert (built.verdict, built.repairs) == ("verified", ()), built.cause
    assert answer_after_an_edit(built) == "edited"


def test_a_package_whose_folder_has_another_name(tmp_path):
    files = setup_py("packages=['demo'], package_dir={'demo': 'lib'}")
    built = build(tmp_path, files | {"lib/__init__.py": "ANSWER = 42\n"}, python="3.6")
    assert answer_after_an_edit(built, "lib/__init__.py") == "edited"


def test_a_uv_workspace_with_a_path_dependency(tmp_path):
    files = pyproject("""
        dependencies = ["six", "demo-member", "demo-side"]
        [tool.uv]
        workspace = {members = ["libs/*"]}
        sources = {demo-member = {workspace = true}, demo-side = {path = "other"}}
    """)
    for folder, name in [("libs/one", "member"), ("other", "side")]:
        files[f"{folder}/pyproject.toml"] = f'[project]\nname = "demo-{name}"\nversion = "1"\n'
        files[f"{folder}/{name}.py"] = ""
    files["tests/test_others.py"] = "def test_import():\n    import member, side\n"
    built = build(tmp_path, CODE | files)
    assert (built.verdict, built.tests.passed) == ("verified", 2), built.cause


def test_manifests_from_windows_build_and_stay_as_they_were(tmp_path):
    manifest = pyproject("""
        requires-python = "==3.8.*"
        dynamic = ["dependencies"]
        [tool.setuptools.dynamic]
        dependencies = {file = "requirements.txt"}
        [tool.pytest.ini_options]
        python_functions = "test_answer"
    """)["pyproject.toml"]
    saved = {
        "pyproject.toml": manifest.replace("\n", "\r\n").encode("utf-16"),
        "Requirements.txt": "six\r\n".encode("utf-16"),
    }
    unwanted = {"tests/test_other.py": "def test_other():\n    assert False\n"}
    built = build(tmp_path, CODE | unwanted | saved, date="2024-01-01")
    assert (built.verdict, built.tests.passed) == ("verified", 1), built.cause
    with forkyard.Sandbox(built.name) as box:
        assert {name: box.read(f"/testbed/{name}") for name in saved} == saved
        assert box.run("test -e requirements.txt").exit_code == 1


def test_unittest_needs_no_packages(tmp_path):
    case = "import unittest, app\nclass It(unittest.TestCase):\n    def test_it(self): pass\n"
    built = build(tmp_path, {"app.py": "", "tests/test_app.py": case})
    assert (built.verdict, built.tests.passed) == ("verified", 1), built.cause

"""Each rule for tests that fall short, in real builds."""

import subprocess

import pytest
from python_projects import build, pyproject, write

import forkyard
from forkyard.ecosystems.python.formats import dotenv
from forkyard.ecosystems.tree import Tree

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.slow]

PROJECT = {"requirements.txt": "pytest", ".python-version": "3.8"}
PASSES = "\ndef test_it():\n    pass\n"


def using(module):
    """A project whose tests reach a module only through its own code."""
    return {"app.py": f"import {module}", "tests/test_app.py": "import app" + PASSES}


@pytest.fixture
def rules(tmp_path):
    def applied(files, **options):
        built = build(tmp_path, PROJECT | files, **options)
        assert (built.verdict, built.tests.skipped) == ("verified", 0), built.cause
        return [repair.rule for repair in built.repairs]

    return applied


def installed(store, built):
    return {package.name for package in store.index.find(built.name).environment.packages}


@pytest.mark.parametrize("module", ["dateutil", "humanfriendly", "ruamel.yaml"])
def test_missing_module(rules, module):
    assert rules(using(module)) == ["missing-module"]


def test_a_declared_package_is_found_by_what_it_holds(store, tmp_path):
    files = using("slugify") | {"requirements-extra.txt": "awesome-slugify"}
    built = build(tmp_path, PROJECT | files)
    assert built.verdict == "verified"
    assert {name for name in installed(store, built) if "slug" in name} == {"awesome-slugify"}


@pytest.mark.parametrize(
    ("module", "files"),
    [
        ("config", {}),
        ("humanfriendly", {".gitignore": "humanfriendly.py"}),
        ("toolz", {".gitmodules": '[submodule "a"]\n path = vendor/toolz\n url = ../a'}),
    ],
    ids=["usual-name", "ignored", "submodule"],
)
def test_a_namesake_of_a_private_module_is_not_installed(store, tmp_path, module, files):
    built = build(tmp_path, PROJECT | using(module) | files)
    assert built.verdict == "failed"
    assert [group.cause for group in built.diagnosis] == ["dependency"]
    assert module not in installed(store, built)


@pytest.mark.parametrize(
    ("folder", "module"), [("lib", "humanfriendly"), ("tests/aids", "factory")]
)
def test_own_module(rules, folder, module):
    assert rules(using(module) | {f"{folder}/{module}.py": ""}) == ["own-module"]


def test_a_wrapper_is_not_the_library_that_it_is_named_after(rules):
    files = using("backends.humanfriendly") | {"backends/humanfriendly.py": "import humanfriendly"}
    assert rules(files) == ["missing-module"]


def test_advice_that_a_test_only_quotes_is_not_followed(store, tmp_path):
    test = "def test_hint(): assert 'pip install toolz' in ''"
    assert "toolz" not in installed(store, build(tmp_path, PROJECT | {"test_it.py": test}))


def test_another_package_in_the_source_brings_its_dependencies(rules):
    setup = "from setuptools import setup\nsetup(name='part', install_requires=['toolz'])"
    files = using("part") | {"libs/part/setup.py": setup, "libs/part/part.py": "import toolz"}
    assert rules(files) == ["own-module"]


def test_advised_package(rules):
    app = """
        import importlib.util
        if not importlib.util.find_spec("toolz"):
            raise RuntimeError("Run `pip install demo[fast]` first")
    """
    files = pyproject('optional-dependencies = {fast = ["toolz"]}') | using("os") | {"app.py": app}
    assert rules(files) == ["advised-package"]


@pytest.mark.parametrize("words", ["Try `pip install dateutil.tz`", "dateutil is not installed"])
def test_advice_that_names_a_module(rules, words):
    app = f"""
        import importlib.util
        if not importlib.util.find_spec("dateutil"):
            raise ImportError({words!r})
    """
    assert rules(using("os") | {"app.py": app}) == ["advised-package"]


def test_missing_metadata(rules):
    app = {"app.py": "import importlib.metadata\nVERSION = importlib.metadata.version('app')"}
    assert rules(using("os") | app) == ["missing-metadata"]


def test_optional_dependency(rules):
    test = """
        import pytest
        try:
            import toolz
        except ImportError:
            toolz = None
        @pytest.mark.skipif(not toolz, reason="needs toolz")
        def test_one(): pass
        def test_two(): pytest.importorskip("dateutil")
        def test_three(): pass
    """
    assert rules({"test_it.py": test}) == ["optional-dependency"]


def test_breaking_release(rules):
    files = using("jinja2") | {"requirements.txt": "pytest\njinja2==2.11.3"}
    assert rules(files, date="2022-06-01") == ["breaking-release"]


def test_missing_plugin(rules):
    assert rules({"test_it.py": "def test_it(fs): pass"}) == ["missing-plugin"]


@pytest.mark.parametrize("date", ["2023-01-01", "2025-09-01"], ids=["skipped", "failed"])
def test_async_tests(rules, date):
    files = {"test_it.py": "async def test_it(): pass", ".python-version": "3.11"}
    assert rules(files, date=date) == ["async-tests"]


def test_missing_variable(tmp_path):
    app = """
        import os
        PORT = int(os.environ["APP_PORT"])
        if not os.getenv("SHOP_MODE"):
            raise RuntimeError("SHOP_MODE is not set")
    """
    files = using("os") | {"app.py": app, ".env.example": "SHOP_MODE=demo\n"}
    built = build(tmp_path, PROJECT | files)
    assert [repair.rule for repair in built.repairs] == ["missing-variable"] * 2
    with forkyard.Sandbox(built.name) as box:
        assert box.run("echo $APP_PORT $SHOP_MODE").stdout == "8000 demo\n"


def test_a_variable_that_is_read_as_a_number_gets_one(rules):
    app = "import os\nint(os.environ['APP_WORKERS'])"
    assert rules(using("os") | {"app.py": app}) == ["missing-variable"]


def test_an_example_file_gives_all_its_variables_at_once(rules):
    app = "from os import environ\nenviron['ONE']\nassert environ['A_KEY'] and not environ['TWO']"
    example = b"\xef\xbb\xbfONE = 1\r\nexport TWO=\r\nA_KEY=<yours>\r\n"
    assert rules(using("os") | {"app.py": app, ".env.sample": example}) == ["missing-variable"]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('V="My shop" # its name', "My shop"),
        ("V=two words", "two words"),
        ('V=["http://a", "http://b"]', '["http://a", "http://b"]'),
        ("V=pass#word", "pass#word"),
        ("V= # fill this in", ""),
        ("V=<your key>", ""),
        ("HOST=db\nnot a setting\nV=redis://${HOST}/0", "redis://db/0"),
        ("V=${HOME}", ""),
        pytest.param("V=x\n" + "V=$V$V\n" * 100, "", id="doubling"),
    ],
)
def test_example_values(tmp_path, line, value):
    write(tmp_path, {".env.example": line, ".env": "V=secret"})
    assert dotenv.examples(Tree(tmp_path))["V"] == value


def test_django_settings(rules):
    files = {
        "requirements.txt": "pytest\ndjango",
        "site_settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = []",
        "test_it.py": "from django.conf import settings\nsettings.INSTALLED_APPS" + PASSES,
    }
    assert rules(files) == ["django-settings"]


def test_nose_generators(rules):
    test = "def test_each():\n    for n in (1, 2):\n        yield (lambda n: n), n\n"
    assert rules({"test_it.py": test + PASSES}) == ["nose-tests"]


def test_nose_setup(rules):
    test = "class TestIt:\n def setup(self): self.n = 1\n def test_it(self): assert self.n"
    assert rules({"test_it.py": test}, date="2024-06-01") == ["nose-tests"]


def test_same_file_names(rules):
    files = {"tests/a/test_it.py": PASSES, "tests/b/test_it.py": PASSES}
    assert rules(files) == ["same-file-names"]


def test_relative_imports(rules):
    files = {"tests/aids.py": "", "tests/a/test_it.py": "from .. import aids" + PASSES}
    assert rules(files, date="2024-06-01") == ["relative-imports"]


def test_root_package(rules):
    files = {"__init__.py": "import server", "tests/test_it.py": PASSES}
    files["pytest.ini"] = "[pytest]\ntestpaths = tests"
    assert rules(files, date="2024-06-01") == ["root-package"]


def test_crashing_extension(rules):
    files = {
        "setup.py": """
            from setuptools import Extension, setup
            setup(name="old", ext_modules=[Extension("old", ["old.c"])])
        """,
        "old.c": """
            #include <Python.h>
            static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "old"};
            PyMODINIT_FUNC PyInit_old(void) {
            #ifdef __OPTIMIZE__
                *(volatile int *)0 = 0;
            #endif
                return PyModule_Create(&module);
            }
        """,
    }
    assert rules(files | {"test_it.py": "import old" + PASSES}) == ["crashing-extension"]


def test_ancient_pytest(rules):
    files = {"requirements.txt": "pytest==2.3.4\npy==1.4.12", ".python-version": "3.6"}
    assert rules(files | {"test_it.py": PASSES}, date="2014-02-01") == ["ancient-pytest"]


def test_httpbin_service(rules):
    test = """
        import os, urllib.request
        ECHO = os.getenv("ECHO_URL", "https://httpbin.org")
        def test_it(): assert b'"a"' in urllib.request.urlopen(ECHO + "/get?a=1").read()
    """
    assert rules({"tests/test_it.py": test}) == ["httpbin-service"]


def test_source_on_path(rules):
    test = """
        import subprocess, sys
        CHECK = "import sys; assert '/testbed' in sys.path"
        def test_it(): subprocess.check_call([sys.executable, "-c", CHECK], cwd="/")
    """
    script = "import setuptools\nsetuptools.setup(name='shop', version='1', packages=['shop'])"
    files = {"setup.py": script, "shop/__init__.py": "", "tests/test_it.py": test}
    assert rules(files, date="2021-06-01") == ["source-on-path"]


def test_working_directory(rules):
    files = {"tests/data.txt": "", "tests/test_it.py": "open('data.txt')" + PASSES}
    assert rules(files) == ["working-directory"]


def test_setup_py_develop(rules):
    script = """
        import shutil, sys, setuptools
        if "develop" in sys.argv:
            shutil.copy("models.txt", "shop/models.txt")
        setuptools.setup(name="shop", packages=["shop"])
    """
    test = "import shop\nopen(shop.__path__[0] + '/models.txt')" + PASSES
    files = {"setup.py": script, "models.txt": "", "shop/__init__.py": "", "test_it.py": test}
    assert rules(files) == ["setup-py-develop"]


def test_script_of_tests(tmp_path):
    test = "import unittest\nclass It(unittest.TestCase):\n def test_it(self): pass"
    files = {"test/__init__.py": "", "test/test_it.py": f"{test}\nunittest.main()"}
    built = build(tmp_path, files | {".python-version": "3.8"})
    assert (built.verdict, built.left_out) == ("verified", ())
    assert [repair.rule for repair in built.repairs] == ["script-of-tests"]


def test_own_runner(rules):
    script = """
        import builtins, unittest
        builtins.READY = True
        unittest.main("test_it")
    """
    test = "import unittest\nclass It(unittest.TestCase):\n def test_it(self): assert READY"
    assert rules({"runtests.py": script, "test_it.py": test}) == ["own-runner"]


@pytest.mark.parametrize(
    ("rule", "files"),
    [
        ("spawned-program", {"app.py": "import subprocess\ndef f(): subprocess.run(['bc'])"}),
        ("installed-by-ci", {".gitlab-ci.yml": "test:\n script: apt-get -q install -y bc && make"}),
    ],
)
def test_a_program_that_is_silently_missing(rules, rule, files):
    test = "import os\ndef test_it(): assert os.path.exists('/usr/bin/bc')"
    assert rules(files | {"test_it.py": test}) == [rule]


def test_another_interpreter(rules):
    files = {"test_it.py": "from zoneinfo import ZoneInfo" + PASSES}
    assert rules(files, date="2021-09-01") == ["another-interpreter"]


def test_a_release_from_before_the_interpreter_is_not_compiled(store, tmp_path):
    files = {"requirements.txt": "pytest\nnumpy==1.23.1", ".python-version": "3.12"}
    built = build(tmp_path, files | {"test_it.py": "import numpy" + PASSES}, date="2024-06-01")
    assert [r.evidence for r in built.repairs] == ["numpy==1.23.1 has no wheel for Python 3.12"]


def test_the_users_interpreter_stands(tmp_path):
    built = build(tmp_path, PROJECT | {"test_it.py": "import zoneinfo" + PASSES}, python="3.8")
    assert (built.verdict, built.repairs) == ("failed", ())


def test_another_date(tmp_path, name):
    def commit(files, date):
        write(tmp_path, files)
        dated = {f"GIT_{who}_DATE": f"{date}T12:00:00Z" for who in ("AUTHOR", "COMMITTER")}
        git = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm change"
        subprocess.run(["sh", "-ec", git], cwd=tmp_path, env=dated, check=True)

    commit(PROJECT | {"requirements.txt": "pytest\nitsdangerous"}, "2021-09-01")
    commit({"test_it.py": "from itsdangerous import json" + PASSES}, "2023-06-01")
    built = forkyard.build(tmp_path, name=name)
    assert (built.verdict, [r.rule for r in built.repairs]) == ("verified", ["another-date"])
    assert "requirements.txt last changed on 2021-09-01" in built.repairs[0].evidence

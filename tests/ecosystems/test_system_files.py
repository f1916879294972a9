"""Each rule, against what the real tools print and what Debian really has."""

import pytest
from python_projects import CHECKOUT, TEST, build, write

import forkyard
from forkyard.builder.registries import Registries
from forkyard.ecosystems import rules
from forkyard.ecosystems.system import files
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import Apt, Recipe, Run
from forkyard.results import outcomes
from forkyard.results.report import Report

PYTHON = {".python-version": "3.11"}
RECIPE = Recipe((Apt(("git",)), CHECKOUT))
STEP = Run("Building", "make")
CMAKE = "echo 'project(x C)\n{}' > CMakeLists.txt; cmake ."
MESON = "echo \"project('x', 'c')\n{}\" > meson.build; meson setup out"
SPAWN = "python -c \"import subprocess; subprocess.run('{}')\""


@pytest.fixture(scope="module")
def tools(store, tmp_path_factory):
    wanted = "cairocffi cmake graphviz meson python-magic pyzbar sounddevice".replace(" ", "\n")
    project = PYTHON | TEST | {"requirements.txt": wanted}
    built = build(tmp_path_factory.mktemp("system-tools"), project, date="2024-06-01")
    with forkyard.Sandbox(built.name) as box:
        yield lambda command: box.run(f"(cd $(mktemp -d); {command}) 2>&1").stdout


@pytest.fixture
def offers(store, tmp_path):
    def find(log="", **details):
        failure = rules.Failure(RECIPE, Tree(tmp_path), Registries(store), log, **details)
        return list(rules.apply(files.RULES, failure))

    def checked(log="", skip=None):
        results = (outcomes.TestResult("test", "skipped", skip),) if skip else ()
        repairs = find(log, step=None if skip else STEP, report=Report(results))
        for repair in repairs[:1]:
            again = find(repair.evidence.replace("; ", "\n"))[0]
            assert (again.rule, again.recipe.steps) == (repair.rule, repair.recipe.steps)
        return [f"{each.rule}: {' '.join(each.recipe.steps[1].packages)}" for each in repairs]

    return checked


def including(header):
    return f"echo '#include <{header}>' | g++ -xc++ -c -"


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        (including("jpeglib.h"), "libjpeg62-turbo-dev"),
        (including("libpq-fe.h"), "libpq-dev"),
        (including("libxml/xmlversion.h"), "libxml2-dev"),
        (including("Eigen/Core"), "libeigen3-dev"),
        (including("zlib.h"), "zlib1g-dev"),
        ("pkg-config --cflags cairo dbus-1", "libcairo2-dev libdbus-1-dev"),
        (CMAKE.format("find_package(ZLIB REQUIRED)"), "zlib1g-dev"),
        (CMAKE.format("find_package(Eigen3 REQUIRED)"), "libeigen3-dev"),
        (MESON.format("dependency('cairo')"), "libcairo2-dev"),
    ],
)
def test_missing_header(tools, offers, command, packages):
    assert offers(tools(command))[0] == f"missing-header: {packages}"


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("gcc -shared -lyaml -lbz2", "libbz2-dev libyaml-dev"),
        ("python -c 'import ctypes; ctypes.CDLL(\"libGL.so.1\")'", "libgl1 libglib2.0-0"),
        ("python -c 'import ctypes; ctypes.CDLL(\"libpango-1.0-0\")'", "libpango-1.0-0"),
        ("python -c 'import magic'", "libmagic1"),
        ("python -c 'import cairocffi'", "libcairo2"),
        ("python -c 'import sounddevice'", "libportaudio2"),
        ("python -c 'import pyzbar.pyzbar'", "libzbar0"),
        ("echo 'ValueError: Namespace Gtk not available'", "gir1.2-gtk-3.0"),
    ],
)
def test_missing_library(tools, offers, command, packages):
    assert offers(tools(command)) == [f"missing-library: {packages}"]


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("jq; sh -c java; env node", "default-jre-headless jq nodejs"),
        ("make -f <(printf 'all:\\n\\tswig')", "swig"),
        (SPAWN.format("ffmpeg"), "ffmpeg"),
        (SPAWN.format("/usr/bin/convert"), "imagemagick"),
        ("python -c 'import graphviz; graphviz.Graph().pipe()'", "graphviz"),
        (MESON.format("find_program('bison')"), "bison"),
    ],
)
def test_missing_program(tools, offers, command, packages):
    assert offers(tools(command)) == [f"missing-program: {packages}"]


@pytest.mark.parametrize(
    "command",
    [
        "docker; sudo; systemctl; nvidia-smi; nvcc; python2; flake8; no-such-program",
        "; ".join(map(including, ["Python.h", "numpy/arrayobject.h", "cuda.h", "config.h"])),
        "gcc -shared -lcuda -lpython3.11",
        "echo 'open(\"jq\")' > reader.py; python reader.py",
        "PATH= git",
        "echo 'The file is not installed or cached: node not found'",
        CMAKE.format("find_package(ZLIB)"),
    ],
)
def test_what_no_package_would_mend(tools, offers, command):
    assert offers(tools(command)) == []


def test_the_projects_own_files(tools, offers, tmp_path):
    write(tmp_path, {"scripts/jq": "", "include/yaml.h": ""})
    assert offers(tools(f"jq; {including('yaml.h')}")) == []


def test_one_repair_has_all_that_a_log_lacks_and_then_the_rival(tools, offers):
    assert offers(tools(f"jq; {including('curl/curl.h')}"))[:2] == [
        "missing-header: jq libcurl4-openssl-dev",
        "missing-header: jq libcurl4-gnutls-dev",
    ]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("requires jq", ["missing-program: jq"]),
        ("ImageMagick is not installed", ["missing-program: imagemagick"]),
        ("libsndfile not found", ["missing-library: libsndfile1"]),
        ("Failed to load GLFW3 shared library.", ["missing-library: libglfw3"]),
        ("pdflatex not found", []),
        ("no display available", []),
        ("needs symlinks, and click is not installed", []),
        ("could not find the executable", []),
        ("could not import 'sox': No module named 'sox'", []),
    ],
)
def test_skips(offers, reason, expected):
    assert offers(skip=reason) == expected


def test_an_extension_compiles_against_debians_library(store, tmp_path):
    project = {
        "setup.py": """
            from setuptools import Extension, setup
            setup(name="demo", ext_modules=[Extension("demo", ["demo.c"], libraries=["yaml"])])
        """,
        "demo.c": """
            #include <Python.h>
            #include <yaml.h>
            PyObject *version(void) { return PyUnicode_FromString(yaml_get_version_string()); }
        """,
        "tests/test_it.py": """
            import ctypes.util, importlib.util
            def test_it():
                assert ctypes.CDLL(importlib.util.find_spec("demo").origin).version
                assert ctypes.util.find_library("yaml")
        """,
    }
    built = build(tmp_path, PYTHON | project, date="2024-06-01")
    assert (built.verdict, [r.rule for r in built.repairs]) == ("verified", ["missing-header"])

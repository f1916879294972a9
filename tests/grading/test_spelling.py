import pytest

from forkyard.grading import roles
from forkyard.grading.spelling import Spelling, real
from forkyard.recipes.recipe import Suite

SOURCE = 'def test_top(): pass\nclass A:\n    def test_x(self):\n        """It holds."""\n'
OURS = [
    "t/a.py::test_top",
    "t/a.py::test_p[a b]",
    "t/a.py::test_p[a c]",
    "t/a.py::test_p[ab]",
    "t/a.py::test_q[/testbed/data/x.txt]",
    "app.tests.A.test_x",
    "t/a.py::test_r[120]",
]
SPELLING = Spelling.of(None, ["t/a.py", "t/data.txt"], lambda _: SOURCE)


@pytest.mark.parametrize(
    ("listed", "selectors", "meant"),
    [
        ("t/a.py::test_p[a b]", ["t/a.py::test_p"], [1]),
        ("t/a.py::test_p[a", ["t/a.py::test_p"], [1, 2]),
        ("t/a.py::test_q[/x.txt]", ["t/a.py::test_q"], [4]),
        ("t/a.py::test_p[z]", ["t/a.py::test_p"], []),
        ("t/a.py::test_r[12_0]", ["t/a.py::test_r"], [6]),
        ("test_top", ["t/a.py::test_top"], [0]),
        ("test_x (app.tests.A)", ["app.tests.A.test_x"], [5]),
        ("test_x (app.tests.A.test_x)", ["app.tests.A.test_x"], [5]),
        ("It holds.", ["t/a.py"], [5]),
        ("example.org/p::TestA/b", ["example.org/p::TestA/b"], []),
    ],
)
def test_listed_ids(listed, selectors, meant):
    assert SPELLING.selectors(listed) == selectors
    assert SPELLING.meant(listed, dict.fromkeys(OURS)) == [OURS[number] for number in meant]


def test_marks_of_progress_are_no_tests():
    assert real(["[100%]", "[", "a[100%]"]) == ["a[100%]"]


@pytest.mark.parametrize(
    ("own", "listed", "command"),
    [
        (
            Suite("pytest", "python -m pytest --import-mode importlib -m 'not slow' other"),
            "test_top",
            "python -m pytest --import-mode=importlib -m '' -- t/a.py",
        ),
        (
            Suite("unittest", "python -m unittest"),
            "t/a.py::test_p",
            "python -m pytest -m '' -- t/a.py",
        ),
        (Suite("command", "make test"), "t/a.py::test_p", "make test"),
        (
            Suite("unittest", "python manage.py test"),
            "test_x (app.tests.A)",
            "python manage.py test app.tests",
        ),
    ],
)
def test_only_the_listed_files_are_collected(own, listed, command):
    assert SPELLING.suite(own, [listed]).command == command


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        (
            "test",
            "tests/a.txt pkg/tests/a.py a_test.go lib/a.spec.ts m/src/test/java/A.java p/test/a.js",
        ),
        ("hook", "conftest.py tests/conftest.py jest.setup.js"),
        ("configuration", ".mocharc.yml phpunit.xml.dist .cargo/config.toml"),
        ("manifest", "sub/package.json go.mod CMakeLists.txt"),
        ("product", "node_modules/jest/a.js a/__pycache__/b.pyc .git/config"),
        (None, "web/test/client.py pkg/testing/util.py src/_pytest/main.py latest.py README.md"),
    ],
)
def test_roles(role, paths):
    assert {path: roles.role_of(path) for path in paths.split()} == dict.fromkeys(
        paths.split(), role
    )


def test_a_manifest_may_change_in_what_is_not_about_tests():
    def effect(text):
        return roles.effect("pyproject.toml", text.encode())

    assert effect("[project]\nversion = '1'") == effect("[project]\nversion = '2'")
    assert effect("") != effect("[tool]\npytest.ini_options.addopts = '-p evil'")

import json

import pytest
from projects import baseline, build, choices, commands, outcomes, recipe, rules, run

import forkyard

PYTHON = {"setup.py": "from setuptools import setup\nsetup()", "test_it.py": "def test_it(): pass"}
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "a.test.js": "require('node:test').test('it', () => {});",
}
GO = {"go.mod": "module demo", "a.go": "package demo", "a_test.go": "package demo"}
C = {"CMakeLists.txt": "", **{f"src/{n}.c": "" for n in range(30)}, "tests/test_a.c": ""}
RUST = {"Cargo.toml": "[package]", **{f"src/{n}.rs": "#[test]" for n in range(30)}}


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def languages(planned):
    named = [choice for choice, _ in choices(planned, "language")]
    return ["python"] * bool(choices(planned, "python")) + named


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (GO | {"scripts/release.py": "", "tool.py": "", "Makefile": "test:"}, ["go"]),
        (GO | {"pyproject.toml": "[tool.black]"}, ["go"]),
        (GO | {"package.json": "{}"}, ["go"]),
        (GO | under("web", NODE), ["go"]),
        (GO | under("docs", PYTHON), ["go"]),
        (GO | NODE, ["go", "javascript"]),
        (PYTHON | C, ["python"]),
        (PYTHON | RUST, ["python"]),
        (C | {"tests/test_cli.py": ""}, ["c"]),
        (C | {"package.json": "{}"}, ["c"]),
        (C | under("bindings/go", GO) | under("python", PYTHON), ["c"]),
        (C | {"requirements.txt": "", "tests/generate.py": ""}, ["c"]),
        (under("server", PYTHON) | under("web", NODE), ["python", "javascript"]),
        ({"Makefile": "check:\n\t./t.sh"}, ["c"]),
    ],
)
def test_the_languages_of_a_source(tmp_path, files, expected):
    assert languages(recipe(tmp_path, files)) == expected


def test_the_user_may_choose(tmp_path):
    planned = recipe(tmp_path, GO | under("web", NODE), languages=("go", "javascript"))
    assert commands(planned) == ["go test ./...", "cd web && node --test"]
    with pytest.raises(forkyard.InputError, match="holds no rust project"):
        recipe(tmp_path, {}, languages=("rust",))
    with pytest.raises(forkyard.InputError, match="'cobol' is not a known language"):
        forkyard.build(tmp_path, languages=["Go, COBOL"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"name": '),
        ("package.json", '{"name": "\\ud800"}'),
        ("Cargo.toml", "[package"),
        ("Cargo.toml", ""),
        ("go.mod", "go 1.20"),
        ("pom.xml", "<project>"),
        ("composer.json", "{,}"),
        ("DESCRIPTION", "no fields"),
    ],
)
def test_a_malformed_manifest_is_named(tmp_path, name, text):
    with pytest.raises(forkyard.InputError, match=f"{name}.* is malformed"):
        recipe(tmp_path, {name: text, "a.R": ""})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "files",
    [
        NODE | {".nvmrc": "v22\n"},
        GO | {"go.mod": "module demo\ngo 1.23\n"},
        RUST | {"Cargo.toml": '[package]\nname = "a"\nedition = "2024"\n'},
        {"pom.xml": '<?xml version="1.0" encoding="ISO-8859-1"?>\n<project><!-- é --></project>'},
        {"DESCRIPTION": "Package: a\nImports: b,\n  c (>= 1)\n", "R/a.R": ""},
    ],
)
def test_manifests_as_windows_saves_them(tmp_path, files, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
    assert recipe(tmp_path / "saved", saved) == recipe(tmp_path / "clean", files)


def test_two_languages_make_one_suite(store, tmp_path):
    built = build(tmp_path, under("server", PYTHON) | under("web", NODE))
    both = {"test_it.py::test_it": "passed", "web/a.test.js::it": "passed"}
    assert (built.verdict, baseline(built)) == ("verified", both)
    for name in both:
        assert outcomes(run(built, [name])) == {name: "passed"}


def test_a_toolchain_joins_when_the_tests_need_it(store, tmp_path):
    test = """
        import subprocess
        def test_it():
            subprocess.run(["node", "--test"], cwd="web", check=True)
            subprocess.run(["node", "-e", "require('is-number')"], cwd="web", check=True)
    """
    web = NODE | {"package.json": '{"dependencies": {"is-number": "7"}}'}
    built = build(tmp_path, PYTHON | {"test_it.py": test} | under("web", web))
    assert (rules(built), baseline(built)) == (
        ["another-language"],
        {"test_it.py::test_it": "passed"},
    )
    assert built.left_out == ("the javascript tests in web (see --language)",)


def test_a_users_command_hears_every_runner_but_none_under_another(store, tmp_path):
    test = "import os\ndef test_it(): assert os.system('node --test ./b.js') == 0"
    files = PYTHON | NODE | {"test_it.py": test, "b.js": NODE["a.test.js"]}
    built = build(tmp_path, files, test_command="pytest && npm test")
    assert baseline(built) == {"test_it.py::test_it": "passed", "a.test.js::it": "passed"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo fine", {"sh t.sh": "passed"}),
        ("echo 1..1; echo ok 1 - it works", {"it works": "passed"}),
    ],
)
def test_an_unknown_language(store, tmp_path, script, expected):
    with pytest.raises(forkyard.InputError, match="no project in a known language"):
        build(tmp_path, {"t.sh": script})
    built = build(tmp_path, {"t.sh": script}, test_command="sh t.sh")
    assert (built.verdict, baseline(built)) == ("verified", expected)


def test_tests_that_refuse_root_get_a_user(store, tmp_path):
    script = (
        '[ $(id -u) != 0 ] || { echo "initdb: cannot be run as root"; exit 1; }\necho >>notes/a'
    )
    built = build(tmp_path, {"Makefile": "test:\n\tsh t.sh", "t.sh": script, "notes/b": ""})
    assert (built.verdict, rules(built)) == ("verified", ["ordinary-user"])
    assert run(built, edits={"notes/a": "written by root"}).ok

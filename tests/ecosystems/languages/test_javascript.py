import json

import pytest
from projects import baseline, build, choices, commands, outcomes, packages, recipe, rules, run

import forkyard

slow = pytest.mark.slow
ODD = "a [b] (c) é/*"


def package(test, *needs, **fields):
    needed = dict(need.rsplit("@", 1) for need in needs)
    manifest = {
        "name": "demo",
        "version": "1.0.0",
        "devDependencies": needed,
        "scripts": {"test": test},
    }
    return {"package.json": json.dumps(manifest | fields)}


def specs(prelude=""):
    return f"""
        {prelude}
        describe('sums', () => {{
          it('adds', () => assert.equal(add(1, 2), 3));
          it('adds more', () => console.log('not ok 9 - imitated\\n  ✕ imitated'));
          it('{ODD}', () => {{}});
          it('twice', () => {{}});
          it('twice', () => {{}});
          it.skip('later', () => {{}});
        }});
    """


REQUIRE = "const assert = require('assert'), add = require('../add.js');"
IMPORT = (
    "import assert from 'assert'; import add from '../add.js'; import {describe, it} from 'vitest';"
)
ADD = {"add.js": "module.exports = (a, b) => a + b;"}
FILE = "test/add.test.js"
RUNNERS = {
    "mocha": package("eslint . && mocha", "mocha@*") | {FILE: specs(REQUIRE)},
    "jest": package("NODE_OPTIONS=--no-warnings jest", "jest@*") | {FILE: specs(REQUIRE)},
    "vitest": package("vitest", "vitest@*") | {FILE: specs(IMPORT)},
    "node": package("node --test")
    | {FILE: specs(f"{REQUIRE} const {{describe, it}} = require('node:test');")},
}
PASSING = [f"{FILE}::sums::{name}" for name in ("adds", "adds more", ODD, "twice", "twice #2")]
EXPECTED = dict.fromkeys(PASSING, "passed") | {f"{FILE}::sums::later": "skipped"}
ONE_TEST = {FILE: "require('node:test').test('it', () => require('is-number')(1));"}


@pytest.fixture(
    scope="module",
    params=[
        ("mocha", "2024-06-01"),
        ("node", "2024-06-01"),
        *(
            pytest.param((runner, date), marks=slow)
            for runner, date in [
                *(("jest", date) for date in ("2018-06-01", "2024-06-01", "2026-11-01")),
                *(("vitest", date) for date in ("2024-06-01", "2026-11-01")),
                *(("mocha", date) for date in ("2016-01-01", "2026-11-01")),
                ("node", "2026-11-01"),
            ]
        ),
    ],
    ids="-".join,
)
def built(request, store, tmp_path_factory):
    runner, date = request.param
    return build(tmp_path_factory.mktemp(f"{runner}-{date}-"), RUNNERS[runner] | ADD, date)


def test_exact_ids(built):
    assert (built.verdict, built.repairs) == ("verified", ())
    assert baseline(built) == EXPECTED


def test_selection_after_an_edit(built):
    report = run(
        built, [PASSING[0], PASSING[2], PASSING[4]], {"add.js": "module.exports = () => 0"}
    )
    assert outcomes(report) == {PASSING[0]: "failed", PASSING[2]: "passed", PASSING[4]: "passed"}
    assert "3" in report.failures[0].message
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, [f"{FILE}::sums::add"])


def test_a_file_that_does_not_load(built):
    report = run(built, edits={"add.js": "this is no JavaScript"})
    assert not (report.collected or report.tests.passed)
    assert outcomes(run(built, PASSING[:1], {"add.js": "nor this ("})) == {PASSING[0]: "error"}


def test_mocha_goes_on_past_a_hang_and_a_failed_hook(store, tmp_path, monkeypatch):
    monkeypatch.setenv("FORKYARD_TEST_TIMEOUT", "3")
    tests = """
        it('spins', () => { for (;;); });
        describe('hooked', () => { before(() => { throw new Error('no') }); it('one', () => {}); });
        describe('last', () => it('leaves a timer', () => { setInterval(() => {}, 100) }));
    """
    built = build(tmp_path, RUNNERS["mocha"] | {FILE: "it('works', () => {})"})
    found = outcomes(run(built, edits={FILE: tests}))
    expected = {"spins": "error", "hooked::one": "error", "last::leaves a timer": "passed"}
    assert found == {f"{FILE}::{name}": outcome for name, outcome in expected.items()}


@slow
@pytest.mark.parametrize(
    ("command", "runner", "prelude", "prefix"),
    [
        ("ava", "ava@*", "const test = require('ava');", ""),
        ("tape test/*.js | tap-spec", "tape@*", "const test = require('tape');", ""),
        ("tap", "tap@16", "const {test} = require('tap');", f"{FILE}::"),
        ("tap", "tap@*", "const {test} = require('tap');", f"{FILE}::"),
    ],
)
def test_tap(store, tmp_path, command, runner, prelude, prefix):
    end = "" if command == "ava" else "t.end()"
    tests = f"""{prelude}
        test('adds # up', (t) => {{ t.pass(); t.pass(); {end} }});
        test('fails', (t) => {{ t.fail('no'); {end} }});
    """
    built = build(tmp_path, package(command, runner) | {FILE: tests})
    assert baseline(built) == {f"{prefix}adds # up": "passed", f"{prefix}fails": "failed"}
    assert outcomes(run(built, [f"{prefix}adds # up"])) == {f"{prefix}adds # up": "passed"}


def test_packages_are_of_the_projects_day(store, tmp_path):
    built = build(tmp_path, package("node --test", "is-number@*") | ONE_TEST, as_of="2017-10-01")
    assert (built.verdict, packages(built, "npm")["is-number"]) == ("verified", "3.0.0")


@slow
@pytest.mark.parametrize(
    ("manager", "lock"),
    [
        ("npm@10.8.0", "package-lock.json"),
        ("yarn@1.22.22", "yarn.lock"),
        ("yarn@4.2.2", "yarn.lock"),
        ("pnpm@9.1.0", "pnpm-lock.yaml"),
    ],
)
def test_a_lock_file_is_honoured_in_a_workspace(store, tmp_path, manager, lock):
    """The lock is the manager's own, made while the range allowed only an old version."""
    name = manager.partition("@")[0]
    root = {
        "private": True,
        "packageManager": manager,
        "workspaces": ["packages/*"],
        "scripts": {"test": "lerna run test"},
    }
    files = {
        "package.json": json.dumps(root),
        **({"pnpm-workspace.yaml": "packages: [packages/*]"} if name == "pnpm" else {}),
    }
    files |= {
        f"packages/a/{path}": text
        for path, text in (package("node --test", "is-number@6.0.0") | ONE_TEST).items()
    }
    first = build(tmp_path / "unlocked", files | ({lock: ""} if name == "yarn" else {}))
    with forkyard.Sandbox(first.name, network="host") as box:
        made = box.run(f"rm -rf node_modules; {name} install")
        assert made.exit_code == 0, made
        files[lock] = box.read(lock).decode()
    loosen = {
        '"is-number": "6.0.0"': '"is-number": ">=6"',
        "specifier: 6.0.0": "specifier: '>=6'",
        "is-number@6.0.0:\n  version": '"is-number@>=6":\n  version',
        '"is-number@npm:6.0.0":': '"is-number@npm:>=6":',
        '"npm:6.0.0"': '"npm:>=6"',
    }
    for old, new in loosen.items():
        files = {path: text.replace(old, new) for path, text in files.items()}
    built = build(tmp_path / "locked", files)
    assert baseline(built) == {f"packages/a/{FILE}::it": "passed"}
    assert (packages(built, "npm")["is-number"], built.repairs) == ("6.0.0", ())


@slow
def test_typescript_is_compiled_again_after_an_edit(store, tmp_path):
    files = package("mocha", "mocha@*", "typescript@*") | {
        FILE: specs(REQUIRE.replace("../", "../dist/"))
    }
    manifest = json.loads(files["package.json"])
    manifest["scripts"]["build"] = "tsc add.ts --outDir dist --module commonjs"
    source = "export = (a: number, b: number) => a + b;"
    built = build(tmp_path, files | {"package.json": json.dumps(manifest), "add.ts": source})
    assert (built.verdict, rules(built)) == ("verified", ["unbuilt-package"])
    assert outcomes(run(built, PASSING[:1], {"add.ts": source.replace("+", "-")})) == {
        PASSING[0]: "failed"
    }


@slow
@pytest.mark.parametrize(
    ("files", "date", "rule"),
    [
        ({FILE: "it('x', () => structuredClone(1))"}, "2022-01-01", "toolchain-too-old"),
        (
            {FILE: "it('x', () => require('crypto').createHash('md4'))"},
            "2024-06-01",
            "toolchain-too-new",
        ),
        (
            {"package-lock.json": '{"lockfileVersion": 3, "packages": {}}'},
            "2024-06-01",
            "stale-lock",
        ),
        (
            package("mocha", "mocha@*", scripts={"test": "mocha", "postinstall": "exit 1"}),
            "2024-06-01",
            "failing-install-script",
        ),
    ],
)
def test_repairs(store, tmp_path, files, date, rule):
    built = build(tmp_path, package("mocha", "mocha@*") | {FILE: "it('x', () => {})"} | files, date)
    assert (built.verdict, rules(built)) == ("verified", [rule])


@slow
def test_a_browser_for_the_tests(store, tmp_path):
    test = """
        require('node:test').test('renders', async () => {
          const args = ['--disable-background-networking'];
          const browser = await require('puppeteer').launch({args});
          const page = await browser.newPage();
          await page.setContent('<title>here</title>');
          require('assert').equal(await page.title(), 'here');
          await browser.close();
        });
    """
    built = build(tmp_path, package("node --test", "puppeteer@*") | {FILE: test})
    assert (built.verdict, rules(built)) == ("verified", ["browser"])


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "xo && nyc ava && tsd"}, ["nyc ava"]),
        ({"pretest": "npm run lint && tsc", "lint": "x", "test": "mocha"}, ["tsc && mocha"]),
        (
            {"test": "run-s test:*", "test:a": "jest a", "test:types": "y", "test:b": "jest b"},
            ["jest a", "jest b"],
        ),
        ({"test": "yarn unit -- -i", "unit": "jest -t 'a && b'"}, ["jest -t 'a && b' -i"]),
        ({"test": "cd test && node run.js"}, ["cd test && node run.js"]),
        ({"test": "mocha $npm_package_config_files"}, ["npm run test"]),
        ({"test": "npm test", "test:unit": "tape a.js | faucet"}, ["tape a.js"]),
    ],
)
def test_the_script_is_taken_apart(tmp_path, scripts, expected):
    assert commands(recipe(tmp_path, package("", scripts=scripts))) == expected


def test_npms_placeholder_is_no_suite(tmp_path):
    assert recipe(tmp_path, package('echo "Error: no test specified" && exit 1')).suite is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (package("jest"), ("20", "its date")),
        (package("jest", engines={"node": "^14 || ^16"}), ("16", "package.json")),
        (package("jest", engines={"node": ">=21.1"}), ("22", "package.json")),
        (package("jest") | {".nvmrc": "v18.17.1\r\n"}, ("18", ".nvmrc")),
        (package("jest") | {".nvmrc": "lts/*"}, ("20", "its date")),
        (
            package("jest") | {".travis.yml": "node_js: [0.10, 8]\nscript: npm test"},
            ("10", ".travis.yml"),
        ),
    ],
)
def test_the_version(tmp_path, files, expected):
    assert choices(recipe(tmp_path, files), "nodejs") == [expected]

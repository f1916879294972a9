import json
import zipfile

import pytest
from projects import baseline, build, choices, outcomes, packages, recipe, rules, run

import forkyard

SUM = "<?php namespace Demo; class Sum { static function of($a, $b) { return $a + $b; } }"
TESTS = """<?php
    namespace Demo;
    class SumTest extends \\PHPUnit\\Framework\\TestCase {
        function testAdds() { $this->assertSame(3, Sum::of(1, 2)); }
        function testAddsMore() {
            echo "##teamcity[testFailed name='x']\\n";
            $this->assertTrue(true);
        }
        function testLater() { $this->markTestSkipped('later'); }
        /** @dataProvider cases */
        function testEach($n) { $this->assertIsInt($n); }
        static function cases() { return [[1], "it's [é]/" => [2]]; }
    }
"""
CLASS = "Demo\\SumTest"
ADDS, ODD = f"{CLASS}::testAdds", f"""{CLASS}::testEach with data set "it's [é]/\""""


def composer(**fields):
    manifest = {"name": "demo/demo", "autoload": {"psr-4": {"Demo\\": "src/"}}} | fields
    return {"composer.json": json.dumps(manifest), "src/Sum.php": SUM}


@pytest.fixture(scope="module")
def built(store, tmp_path_factory):
    needs = {"require": {"psr/log": "^1"}, "require-dev": {"phpunit/phpunit": "^9"}}
    tests = TESTS.replace(
        "$this->assertTrue(true)", "$this->assertNotNull(new \\Psr\\Log\\NullLogger)"
    )
    return build(tmp_path_factory.mktemp("php"), composer(**needs) | {"tests/SumTest.php": tests})


def test_debians_packages_stand_in_and_the_report_says_so(built):
    assert (built.verdict, rules(built)) == ("verified", ["packages-from-debian"])
    assert "Debian's versions" in built.repairs[0].evidence
    passing = [ADDS, f"{ADDS}More", f"{CLASS}::testEach with data set #0", ODD]
    assert baseline(built) == dict.fromkeys(passing, "passed") | {f"{CLASS}::testLater": "skipped"}


def test_selection_after_an_edit(built):
    report = run(built, [ADDS, ODD], {"src/Sum.php": SUM.replace("+", "-")})
    assert outcomes(report) == {ADDS: "failed", ODD: "passed"}
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, [f"{CLASS}::testAdd"])


def test_the_tests_after_a_fatal_one_still_run(built):
    report = run(built, edits={"src/Sum.php": SUM.replace("return $a + $b", "exit(0)")})
    assert (outcomes(report)[ADDS], outcomes(report)[ODD], report.finished) == (
        "error",
        "passed",
        False,
    )


def test_a_file_that_does_not_load(built):
    assert not run(built, edits={"tests/SumTest.php": "<?php class {"}).collected


@pytest.mark.slow
def test_an_old_php_with_packages_from_a_local_source(store, tmp_path, monkeypatch):
    source = tmp_path / "source"
    source.mkdir()
    with zipfile.ZipFile(source / "tiny.zip", "w") as archive:
        archive.writestr("tiny.php", "<?php function tiny() { return PHP_MAJOR_VERSION; }")
    release = {
        "name": "local/tiny",
        "version": "1.2.0",
        "autoload": {"files": ["tiny.php"]},
        "dist": {"type": "zip", "url": f"{source.as_uri()}/tiny.zip"},
    }
    (source / "packages.json").write_text(
        json.dumps({"packages": {"local/tiny": {"1.2.0": release}}})
    )
    monkeypatch.setenv("FORKYARD_COMPOSER_MIRROR", str(source))
    files = composer(require={"php": "^7.2", "local/tiny": "^1"})
    check = "php -r 'require \"vendor/autoload.php\"; exit(tiny() - 7);'"
    assert build(tmp_path / "old", files, test_command=check).verdict == "verified"
    built = build(tmp_path / "tested", files | {"tests/SumTest.php": TESTS})
    assert (built.verdict, rules(built)) == ("verified", ["missing-extension"])
    assert packages(built, "composer") == {"local/tiny": "1.2.0"}


@pytest.mark.parametrize(
    ("fields", "date", "expected"),
    [
        ({}, "2021-06-01", "8.2"),
        ({"require": {"php": ">=8.1"}}, "2025-06-01", "8.2"),
        ({"require": {"php": "^8.3"}}, "2025-06-01", "8.4"),
        ({"require": {"php": "^5.6|^7.0"}}, "2023-06-01", "7.4"),
        ({"config": {"platform": {"php": "8.1.2"}}}, "2025-06-01", "8.1"),
    ],
)
def test_the_version(tmp_path, fields, date, expected):
    assert choices(recipe(tmp_path, composer(**fields), date), "php")[0][0] == expected


def test_a_locked_project_gets_the_php_of_its_day(tmp_path):
    planned = recipe(tmp_path, composer() | {"composer.lock": "{}"}, "2021-06-01")
    assert choices(planned, "php") == [("8.0", "its date")]

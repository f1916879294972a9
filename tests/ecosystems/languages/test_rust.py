import pytest
from projects import (
    RECENT,
    baseline,
    build,
    choices,
    outcomes,
    packages,
    recipe,
    rewritten,
    rules,
    run,
)

import forkyard


def manifest(name, rest="", edition="2021"):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n{rest}'


PASSING = "#[test]\nfn it() {}\n"
LIBRARY = """
    /// ```
    /// assert_eq!(demo::add(1, 2), 3);
    /// ```
    pub fn add(a: u8, b: u8) -> u8 { a + b }

    #[cfg(test)]
    mod tests {
        use std::io::Write;
        #[test] fn adds() { assert_eq!(itoa::Buffer::new().format(super::add(1, 1)), "2") }
        #[test] fn adds_more() { std::io::stdout().write_all(b"test imitated ... FAILED").unwrap() }
        #[test] #[should_panic] fn panics() { panic!() }
        #[test] #[ignore] fn ignored() {}
    }
"""
FILES = {
    "Cargo.toml": manifest("demo", '[dependencies]\nitoa = "1"\n[workspace]\nmembers = ["part"]'),
    "src/lib.rs": LIBRARY,
    "src/main.rs": f"fn main() {{}}\n{PASSING}",
    "tests/api.rs": PASSING,
    "part/Cargo.toml": manifest("part", '[[test]]\nname = "own"\nharness = false'),
    "part/src/lib.rs": PASSING,
    "part/tests/own.rs": "fn main() {}",
}
DOC, ADDS = "src/lib.rs - add (line 1)", "src/lib.rs::tests::adds"


@pytest.fixture(scope="module")
def built(store, tmp_path_factory):
    return build(tmp_path_factory.mktemp("rust"), FILES)


def test_a_workspace(built):
    assert (built.verdict, built.repairs) == ("verified", ())
    passing = [DOC, ADDS, f"{ADDS}_more", "src/lib.rs::tests::panics", "src/main.rs::it"]
    passing += ["tests/api.rs::it", "part/src/lib.rs::it", "part/tests/own.rs"]
    skipped = {"src/lib.rs::tests::ignored": "skipped"}
    assert baseline(built) == dict.fromkeys(passing, "passed") | skipped
    assert packages(built, "cargo") == {"itoa": "1.0.11"}  # The newest of that day.


def test_selection(built):
    expected = dict.fromkeys([DOC, ADDS, "part/src/lib.rs::it"], "passed")
    assert outcomes(run(built, [DOC, ADDS, "part/src/lib.rs"])) == expected
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, ["src/lib.rs::tests::add"])


def test_code_that_does_not_compile(built):
    report = run(built, [ADDS], {"src/lib.rs": "fn add() { oops }"})
    assert outcomes(report) == {ADDS: "error"} and "oops" in report.failures[0].message


@pytest.mark.slow
def test_an_edit_compiles_only_its_crate(built):
    assert not [path for path in rewritten(built) if "/deps/" in path]
    paths = rewritten(built, {"tests/api.rs": f"{PASSING}\n"})
    assert {path.split("/")[-1].split("-")[0] for path in paths if "/deps/" in path} == {"api"}


@pytest.mark.slow
def test_failures_and_a_crash(built):
    tests = """
        #[test] fn a_fails() { assert_eq!(1, 2, "unequal") }
        #[test] fn b_dies() {
            std::thread::sleep(std::time::Duration::from_secs(1));
            std::process::abort()
        }
    """
    report = run(built, ["tests/api.rs"], {"tests/api.rs": tests})
    assert outcomes(report) == {"tests/api.rs::a_fails": "failed", "tests/api.rs::b_dies": "error"}
    assert "unequal" in report.failures[0].message and not report.finished


@pytest.mark.slow
def test_an_old_crate_gets_an_old_compiler_and_old_dependencies(store, tmp_path):
    files = {"Cargo.toml": manifest("demo", '[dependencies]\nlog = "0.4"', "2018")}
    library = f"/// ```\n/// assert!(true);\n/// ```\npub fn f() {{}}\n{PASSING}"
    built = build(tmp_path, files | {"src/lib.rs": library}, "2019-07-20")
    assert (built.verdict, built.tests.passed, built.repairs) == ("verified", 2, ())
    assert packages(built, "cargo")["log"] == "0.4.7"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("#![deny(warnings)]\nfn unused() {}\n", "warnings-as-errors"),
        ("#![feature(never_type)]\n", "nightly-features"),
    ],
)
def test_repairs(store, tmp_path, code, rule):
    built = build(tmp_path, {"Cargo.toml": manifest("demo"), "src/lib.rs": code + PASSING})
    assert (built.verdict, rules(built)) == ("verified", [rule])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ("1.78", "its date")),
        ({"Cargo.toml": manifest("demo", 'rust-version = "1.80.1"')}, ("1.80", "Cargo.toml")),
        ({"Cargo.toml": manifest("demo", edition="2024")}, ("1.85", "Cargo.toml")),
        ({"rust-toolchain": "1.60.0\r\n"}, ("1.60", "rust-toolchain")),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "stable"'}, ("1.78", "its date")),
        ({"rust-toolchain": "nightly-2022-01-05"}, ("1.59", "rust-toolchain")),
    ],
)
def test_the_version(tmp_path, files, expected):
    assert choices(recipe(tmp_path, {"Cargo.toml": manifest("demo")} | files), "rust") == [expected]


@pytest.mark.slow
def test_a_recent_toolchain_gives_the_same_ids(built, tmp_path):
    assert baseline(build(tmp_path, FILES, RECENT)) == baseline(built)

import pytest
from projects import (
    RECENT,
    baseline,
    build,
    choices,
    commands,
    outcomes,
    packages,
    recipe,
    rewritten,
    rules,
    run,
)

import forkyard

MODULE = {"go.mod": "module example.org/demo\n\ngo 1.20\n"}
PASSING = 'package demo\nimport "testing"\nfunc TestIt(t *testing.T) {}\n'
FILES = {
    "go.mod": "module example.org/demo\n\ngo 1.20\n\nrequire github.com/google/uuid v1.6.0\n",
    "go.sum": """
        github.com/google/uuid v1.6.0 h1:NIvaJDMOsjHA8n1jAhLSgzrAzy1Hgr+hNrb57e+94F0=
        github.com/google/uuid v1.6.0/go.mod h1:TIyPZe4MgqvfeYDBFedMoGGpEw/LqOeaOT+nhxU+yHo=
    """,
    "demo.go": "package demo\nfunc Add(a, b int) int { return a + b }\n",
    "demo_test.go": """
        package demo
        import ("fmt"; "testing"; "github.com/google/uuid")
        func TestAdd(t *testing.T) { if Add(1, 2) != 3 || uuid.NewString() == "" { t.Fail() } }
        func TestAddMore(t *testing.T) { fmt.Println("--- FAIL: TestImitated (0.00s)") }
        func TestSkip(t *testing.T) { t.Skip("not today") }
        func TestTable(t *testing.T) {
            for _, name := range []string{"a b", "é[1]", "x/y"} {
                t.Run(name, func(t *testing.T) { t.Parallel() })
            }
        }
        func ExampleAdd() {
            fmt.Println(Add(1, 1))
            // Output: 2
        }
    """,
    "native/native.go": """
        package native
        // static int twice(int n) { return 2 * n; }
        import "C"
        func Twice(n int) int { return int(C.twice(C.int(n))) }
    """,
    "native/native_test.go": """
        package native
        import "testing"
        func TestTwice(t *testing.T) { if Twice(2) != 4 { t.Fail() } }
    """,
}
ROOT, TWICE = "example.org/demo", "example.org/demo/native::TestTwice"


@pytest.fixture(scope="module")
def built(store, tmp_path_factory):
    return build(tmp_path_factory.mktemp("go"), FILES)


def test_a_module_with_cgo(built):
    assert (built.verdict, built.repairs) == ("verified", ())
    names = ["TestAdd", "TestAddMore", "TestTable", "ExampleAdd"]
    names += ["TestTable/a_b", "TestTable/é[1]", "TestTable/x/y"]
    expected = {f"{ROOT}::{name}": "passed" for name in names}
    assert baseline(built) == expected | {f"{ROOT}::TestSkip": "skipped", TWICE: "passed"}
    assert packages(built, "go") == {"github.com/google/uuid": "v1.6.0"}


def test_selection(built):
    ids = [f"{ROOT}::TestAdd", f"{ROOT}::TestTable/é[1]", f"{ROOT}/native"]
    assert outcomes(run(built, ids)) == dict.fromkeys([*ids[:2], TWICE], "passed")
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, [f"{ROOT}::TestAd"])


def test_a_package_that_does_not_compile(built):
    broken = {"demo.go": "package demo\nfunc Add() { oops }\n"}
    report = run(built, edits=broken)
    assert outcomes(report) == {ROOT: "error", TWICE: "passed"}
    assert "undefined: oops" in report.failures[0].message and not report.collected
    assert outcomes(run(built, [f"{ROOT}::TestAdd"], broken)) == {f"{ROOT}::TestAdd": "error"}


@pytest.mark.slow
@pytest.mark.parametrize("fate", ['panic("boom")', "select {}; panic(0)", "go panic(0); select {}"])
def test_the_tests_after_a_fatal_one_still_run(built, fate, monkeypatch):
    monkeypatch.setenv("FORKYARD_TEST_TIMEOUT", "4")
    test = f"""
        package native
        import ("testing"; "time")
        func TestFatal(t *testing.T) {{ go time.Sleep(time.Hour); {fate} }}
        func TestLater(t *testing.T) {{}}
    """
    report = run(built, [f"{ROOT}/native"], {"native/native_test.go": test})
    found = outcomes(report)
    assert found[f"{ROOT}/native::TestFatal"] in ("failed", "error") and not report.finished
    assert found[f"{ROOT}/native::TestLater"] == "passed"


@pytest.mark.slow
def test_nothing_is_compiled_again(built):
    assert len(rewritten(built, under="/opt/cache")) < 20


@pytest.mark.slow
def test_vet_and_a_stale_go_sum_are_repaired(store, tmp_path):
    files = {name: FILES[name] for name in ("go.mod", "demo.go", "demo_test.go")}
    files["vet.go"] = 'package demo\nimport "fmt"\nfunc Say() { fmt.Printf("%d", "text") }\n'
    built = build(tmp_path, files)
    assert (built.verdict, rules(built)) == ("verified", ["untidy-module", "vet-findings"])


@pytest.mark.slow
def test_code_that_is_newer_than_its_go_mod_says(store, tmp_path):
    files = MODULE | {"demo_test.go": PASSING, "demo.go": 'package demo\nimport _ "slices"\n'}
    built = build(tmp_path, files, "2023-06-01")
    assert (built.verdict, rules(built)) == ("verified", ["toolchain-too-old"])


@pytest.mark.slow
def test_code_from_before_modules(store, tmp_path):
    test = PASSING.replace('import "testing"', 'import ("testing"; _ "example.org/me/demo/part")')
    built = build(tmp_path, {"demo_test.go": test, "part/part.go": "package part\n"})
    assert baseline(built) == {"example.org/me/demo::TestIt": "passed"}


@pytest.mark.parametrize(
    ("files", "date", "expected"),
    [
        ({}, "2024-06-01", ("1.22", "its date")),
        ({}, "2016-01-01", ("1.20", "go.mod")),
        ({".go-version": "1.21.3\r\n"}, "2024-06-01", ("1.21", ".go-version")),
        (
            {".tool-versions": "nodejs 18\ngolang 1.23.1\n"},
            "2024-06-01",
            ("1.23", ".tool-versions"),
        ),
        (
            {".travis.yml": "go: ['1.20', 1.21.x]\nscript: go test"},
            "2024-06-01",
            ("1.21", ".travis.yml"),
        ),
    ],
)
def test_the_version(tmp_path, files, date, expected):
    assert choices(recipe(tmp_path, MODULE | files, date), "go") == [expected]


def test_nested_modules_are_tested_too(tmp_path):
    nested = {"v2/go.mod": "module example.org/demo/v2", "v2/a_test.go": PASSING}
    example = {"examples/go.mod": "module example", "examples/a_test.go": PASSING}
    planned = recipe(tmp_path, MODULE | nested | example)
    assert commands(planned) == ["go test ./...", "cd v2 && go test ./..."]


@pytest.mark.slow
def test_a_recent_toolchain_gives_the_same_ids(built, tmp_path):
    assert baseline(build(tmp_path, FILES, RECENT)) == baseline(built)

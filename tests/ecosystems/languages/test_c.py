import pytest
from projects import baseline, build, commands, outcomes, recipe, rewritten, rules, run

import forkyard

slow = pytest.mark.slow
ADD = {"add.c": "int add(int a, int b) { return a + b; }\n"}
BROKEN = {"add.c": "int add(int a, int b) { return 0; }\n"}
CHECK = {"test_add.c": "int add(int, int);\nint main(void) { return add(1, 2) != 3; }\n"}
GTEST = """
    #include <gtest/gtest.h>
    extern "C" int add(int, int);
    TEST(Sum, Adds) { EXPECT_EQ(add(1, 2), 3); }
    TEST(Sum, AddsMore) { puts("[  FAILED  ] Sum.Imitated"); }
    TEST(Sum, Later) { GTEST_SKIP(); }
"""
CATCH = """
    #define CATCH_CONFIG_MAIN
    #include <catch2/catch.hpp>
    extern "C" int add(int, int);
    TEST_CASE("adds, [really]") { SECTION("one") { REQUIRE(add(1, 2) == 3); } }
    TEST_CASE("other") {}
"""
HEAD = """
cmake_minimum_required(VERSION 3.20)
project(demo C CXX)
enable_testing()
add_library(add add.c)
"""
CMAKE = f"""{HEAD}
option(DEMO_BUILD_TESTS "" OFF)
if(DEMO_BUILD_TESTS)
  add_executable(test_add test_add.c)
  target_link_libraries(test_add add)
  add_test(NAME "adds [é]" COMMAND test_add)
  foreach(n RANGE 1 11)
    add_test(NAME case${{n}} COMMAND sh -c "test $0 = 'a;b'" "a;b")
  endforeach()
  add_test(NAME skips COMMAND sh -c "exit 77")
  add_test(NAME expected COMMAND false)
  set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
  set_tests_properties(expected PROPERTIES WILL_FAIL ON)
endif()
"""


def makefile(flags="", sources="add.c test_add.c"):
    return {"Makefile": f"check: adds\n\t./adds\nadds: {sources}\n\t$(CC) {flags} -o $@ $^\n"}


@pytest.fixture(scope="module")
def built(store, tmp_path_factory):
    return build(tmp_path_factory.mktemp("cmake"), ADD | CHECK | {"CMakeLists.txt": CMAKE})


def test_ctest(built):
    assert (built.verdict, built.repairs) == ("verified", ())
    passing = ["adds [é]", "expected", *(f"case{n}" for n in range(1, 12))]
    assert baseline(built) == dict.fromkeys(passing, "passed") | {"skips": "skipped"}


def test_selection_after_an_edit(built):
    assert outcomes(run(built, ["adds [é]", "case1"], BROKEN)) == {
        "adds [é]": "failed",
        "case1": "passed",
    }
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, ["case"])


def test_code_that_does_not_compile(built):
    report = run(built, ["case1"], {"add.c": "oops"})
    assert outcomes(report) == {"case1": "error"} and "add.c" in report.failures[0].message


def test_an_edit_compiles_only_its_file(built):
    objects = [path.rpartition("/")[2] for path in rewritten(built, BROKEN) if path.endswith(".o")]
    assert objects == ["add.c.o"]


@slow
def test_googletest_and_catch2_under_ctest(store, tmp_path):
    lists = f"""{HEAD}
        find_package(GTest REQUIRED)
        find_package(Catch2 REQUIRED)
        include(GoogleTest)
        add_executable(unit test_unit.cpp)
        add_executable(catches test_catch.cpp)
        target_link_libraries(unit add GTest::gtest_main)
        target_link_libraries(catches add)
        add_test(NAME whole COMMAND unit)
        add_test(catches catches)
        gtest_discover_tests(unit)
    """
    files = {"CMakeLists.txt": lists, "test_unit.cpp": GTEST, "test_catch.cpp": CATCH}
    built = build(tmp_path, ADD | files)
    cases = {"Sum.Adds": "passed", "Sum.AddsMore": "passed", "Sum.Later": "skipped"}
    catches = {"catches::adds, [really]": "passed", "catches::other": "passed"}
    assert baseline(built) == cases | {f"whole::{name}": it for name, it in cases.items()} | catches
    ids = ["whole::Sum.Adds", "catches::adds, [really]"]
    assert outcomes(run(built, ids, BROKEN)) == dict.fromkeys(ids, "failed")


@slow
def test_meson(store, tmp_path):
    definition = """
        project('demo', 'c', 'cpp')
        test('adds it', executable('adds', 'add.c', 'test_add.c'), suite: 'unit')
        test('expected', find_program('false'), should_fail: true)
        gtest = dependency('gtest', main: true)
        test('whole', executable('unit', 'add.c', 'test_unit.cpp', dependencies: gtest))
    """
    built = build(
        tmp_path,
        ADD | CHECK | {"meson.build": definition, "test_unit.cpp": GTEST},
        apt="libgtest-dev",
    )
    cases = {
        "whole::Sum.Adds": "passed",
        "whole::Sum.AddsMore": "passed",
        "whole::Sum.Later": "skipped",
    }
    assert baseline(built) == {"adds it": "passed", "expected": "xfailed"} | cases
    ids = ["adds it", "whole::Sum.Adds"]
    assert outcomes(run(built, ids, BROKEN)) == dict.fromkeys(ids, "failed")


@slow
def test_autotools(store, tmp_path):
    files = {
        "configure.ac": """
            AC_INIT([demo], [1])
            AM_INIT_AUTOMAKE([foreign subdir-objects])
            AC_PROG_CC
            AC_CONFIG_FILES([Makefile t/Makefile])
            AC_OUTPUT
        """,
        "Makefile.am": """
            SUBDIRS = . t
            check_PROGRAMS = adds
            adds_SOURCES = add.c test_add.c
            TESTS = adds
        """,
        "t/Makefile.am": "TESTS = skips.sh works.sh\n",
        "t/skips.sh": "#!/bin/sh\nexit 77\n",
        "t/works.sh": "#!/bin/sh\necho 'FAIL: imitated'\n",
    }
    built = build(tmp_path, ADD | CHECK | files)
    assert baseline(built) == {"adds": "passed", "t/skips.sh": "skipped", "t/works.sh": "passed"}
    assert outcomes(run(built, ["adds", "t/works.sh"], BROKEN)) == {
        "adds": "failed",
        "t/works.sh": "passed",
    }
    with forkyard.Sandbox(built.name) as box:
        assert box.run("git status --short").stdout == ""


def test_an_unknown_runner_gives_one_labelled_result(store, tmp_path):
    built = build(tmp_path, ADD | CHECK | makefile())
    assert (built.verdict, baseline(built)) == ("verified", {"make check": "passed"})
    (result,) = run(built, ["make check"], BROKEN).results
    assert result.outcome == "failed"
    assert result.message.startswith("Judged by its exit status alone: 2")
    assert rewritten(built) == []


@slow
def test_googletest_under_make(store, tmp_path):
    recipe = (
        "test: unit\n\t./unit\nunit: add.o test_unit.cpp\n\t$(CXX) -o $@ $^ -lgtest -lgtest_main\n"
    )
    built = build(tmp_path, ADD | {"Makefile": recipe, "test_unit.cpp": GTEST})
    assert (built.verdict, rules(built)) == ("verified", ["missing-header"])
    assert outcomes(run(built, ["unit::Sum.Adds"], BROKEN)) == {"unit::Sum.Adds": "failed"}


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        (
            makefile("-Wall -Werror") | {"add.c": f"static int unused;\n{ADD['add.c']}"},
            "warnings-as-errors",
        ),
        (
            {name: f"int shared;\n{text}" for name, text in (ADD | CHECK).items()} | makefile(),
            "toolchain-too-new",
        ),
        ({"Makefile": "check:\n\tenv python3 -c pass\n"}, "python-for-scripts"),
        pytest.param(
            {
                "Makefile": "check:\n\t$(CXX) -std=c++20 test.cpp -lz && ./a.out\n",
                "test.cpp": """
                    #include <format>
                    #include <zlib.h>
                    int main() { return std::format("{}", zlibVersion()).empty(); }
                """,
            },
            "toolchain-too-old",
            marks=slow,
        ),
    ],
)
def test_repairs(store, tmp_path, files, rule):
    built = build(tmp_path, ADD | CHECK | files)
    assert (built.verdict, rules(built)[:1]) == ("verified", [rule])


def test_a_projects_own_build_folder_is_left_alone(tmp_path):
    planned = recipe(tmp_path, ADD | {"CMakeLists.txt": CMAKE, "build/notes.txt": ""})
    assert commands(planned)[0].endswith("ctest --test-dir _build --output-on-failure")


@pytest.mark.parametrize(
    ("option", "is_set"),
    [
        *((name, True) for name in ("FASTFLOAT_TEST", "BENCHMARK_ENABLE_TESTING", "X_BuildTests")),
        *(
            (name, False)
            for name in ("X_FUZZ_TESTS", "X_USE_SYSTEM_GTEST", "X_TEST_CUDA", "LATEST")
        ),
    ],
)
def test_options_that_enable_the_tests(tmp_path, option, is_set):
    planned = recipe(tmp_path, ADD | {"CMakeLists.txt": f'{HEAD}option({option} "" OFF)'})
    assert (option in str(planned.steps)) == is_set


def test_the_build_system_that_has_tests_is_chosen(tmp_path):
    planned = recipe(tmp_path, ADD | {"CMakeLists.txt": "", "Makefile": "all:\ntest:\n\t./run"})
    assert commands(planned) == ["make && make test"]


CATCH_3 = CATCH.replace("#define CATCH_CONFIG_MAIN", "").replace(
    "catch.hpp", "catch_test_macros.hpp"
)


@slow
@pytest.mark.parametrize(
    ("name", "target", "code", "case"),
    [
        ("googletest", "GTest::gtest_main", GTEST, "Sum.Adds"),
        ("Catch2", "Catch2::Catch2WithMain", CATCH_3, "other"),
    ],
    ids=["googletest", "catch2"],
)
def test_a_framework_that_cannot_be_downloaded(store, tmp_path, name, target, code, case):
    lists = f"""{HEAD}
        include(FetchContent)
        FetchContent_Declare({name} GIT_REPOSITORY http://127.0.0.1:9/framework.git)
        FetchContent_MakeAvailable({name})
        add_executable(unit test_unit.cpp)
        target_link_libraries(unit add {target})
        add_test(NAME lib::unit COMMAND unit)
    """
    built = build(tmp_path, ADD | {"CMakeLists.txt": lists, "test_unit.cpp": code})
    assert (built.verdict, rules(built)) == ("verified", ["packaged-framework"])
    assert outcomes(run(built, ["lib::unit"])) == baseline(built)
    assert outcomes(run(built, [f"lib::unit::{case}"])) == {f"lib::unit::{case}": "passed"}

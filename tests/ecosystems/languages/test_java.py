import pytest
from projects import RECENT, baseline, build, choices, outcomes, recipe, rewritten, rules, run

import forkyard

slow = pytest.mark.slow
JUNIT_4, JUNIT_5 = "junit:junit:4.13.2", "org.junit.jupiter:junit-jupiter:5.10.2"


def pom(name, *needs, level="8", rest=""):
    def dependency(coordinates):
        group, artifact, version = coordinates.split(":")
        return f"""<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>
            <version>{version}</version></dependency>"""

    return f"""<?xml version="1.0" encoding="UTF-8"?>
        <project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>
          <groupId>demo</groupId><artifactId>{name}</artifactId><version>1-SNAPSHOT</version>
          <properties><maven.compiler.source>{level}</maven.compiler.source>
            <maven.compiler.target>{level}</maven.compiler.target></properties>
          <dependencies>{"".join(map(dependency, needs))}</dependencies>{rest}
        </project>"""


SUM = "package demo; public class Sum { public static int of(int a, int b) { return a + b; } }"
JUPITER = """
    package demo;
    import org.junit.jupiter.api.*;
    import org.junit.jupiter.params.*;
    import org.junit.jupiter.params.provider.*;
    class SumTest {
        @Test void adds() { Assertions.assertEquals(3, Sum.of(1, 2)); }
        @Test void addsMore() { System.out.println("Tests run: 9, Failures: 9"); }
        @Test @Disabled void later() {}
        @ParameterizedTest @ValueSource(ints = {1, 2}) void each(int n) {}
        @Nested class Inner { @Test void deep() {} }
    }
"""
VINTAGE = "package demo; public class OldTest { @org.junit.Test public void works() {} }"
TESTNG = """
    package demo;
    public class NgTest { @org.testng.annotations.Test public void works() { Sum.of(1, 1); } }
"""
MAIN, TESTS = "src/main/java/demo", "src/test/java/demo"
MODULES = {
    "pom.xml": pom(
        "parent",
        rest="<packaging>pom</packaging><modules><module>core</module><module>old</module><module>ng</module></modules>",
    ),
    "core/pom.xml": pom("core", JUNIT_5).replace(
        "</version></dependency>", "</version><scope>test</scope></dependency>"
    ),
    f"core/{MAIN}/Sum.java": SUM,
    f"core/{TESTS}/SumTest.java": JUPITER,
    "old/pom.xml": pom("old", JUNIT_4),
    f"old/{TESTS}/OldTest.java": VINTAGE,
    "ng/pom.xml": pom("ng", "org.testng:testng:7.5.1", "demo:core:1-SNAPSHOT"),
    f"ng/{TESTS}/NgTest.java": TESTNG,
}
ADDS = "demo.SumTest#adds"
PASSING = [
    ADDS,
    f"{ADDS}More",
    "demo.SumTest#each(int)[1]",
    "demo.SumTest#each(int)[2]",
    "demo.SumTest$Inner#deep",
]
OF_JUPITER = dict.fromkeys(PASSING, "passed") | {"demo.SumTest#later": "skipped"}
SIMPLE = {"pom.xml": pom("demo", JUNIT_4), f"{TESTS}/OldTest.java": VINTAGE}
GRADLE = f"""
    plugins {{ id 'java' }}
    repositories {{ mavenCentral() }}
    dependencies {{ testImplementation '{JUNIT_5}' }}
    dependencies {{ testRuntimeOnly 'org.junit.platform:junit-platform-launcher' }}
    test {{ useJUnitPlatform() }}
"""


@pytest.fixture(scope="module")
def built(store, tmp_path_factory):
    return build(tmp_path_factory.mktemp("maven"), MODULES)


def test_modules_with_three_frameworks_run_offline(built):
    assert (built.verdict, built.repairs) == ("verified", ())
    others = {"demo.OldTest#works": "passed", "demo.NgTest#works": "passed"}
    assert baseline(built) == OF_JUPITER | others


@slow
def test_selection_after_an_edit(built):
    ids = [ADDS, PASSING[3], PASSING[4], "demo.OldTest"]
    report = run(built, ids, {f"core/{MAIN}/Sum.java": SUM.replace("+", "-")})
    assert outcomes(report) == {ADDS: "failed"} | dict.fromkeys(
        [*ids[1:3], "demo.OldTest#works"], "passed"
    )
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, ["demo.SumTest#add"])


@slow
def test_only_the_edited_module_is_compiled_again(built):
    paths = rewritten(built, {f"old/{TESTS}/OldTest.java": f"{VINTAGE}\n"})
    assert [path.split("/")[2] for path in paths if path.endswith(".class")] == ["old"]


@slow
def test_a_module_that_does_not_compile(built):
    report = run(built, edits={f"old/{TESTS}/OldTest.java": "class {"})
    assert report.uncollected == ("old",) and outcomes(report)[ADDS] == "passed"


@slow
def test_the_classes_after_a_dead_jvm_still_run(built):
    fatal = VINTAGE.replace("OldTest", "FatalTest").replace(
        "{}", "{ Runtime.getRuntime().halt(1); }"
    )
    report = run(built, edits={f"old/{TESTS}/FatalTest.java": fatal})
    found = outcomes(report)
    assert (found["demo.FatalTest"], found["demo.OldTest#works"]) == ("error", "passed")


@slow
def test_an_old_project_with_an_old_surefire(store, tmp_path):
    built = build(tmp_path, SIMPLE | {"pom.xml": pom("demo", JUNIT_4, level="1.6")}, "2016-01-01")
    assert (
        outcomes(run(built, ["demo.OldTest#works"]))
        == baseline(built)
        == {"demo.OldTest#works": "passed"}
    )


@slow
def test_a_jdk_that_has_dropped_a_package(store, tmp_path):
    files = SIMPLE | {f"{MAIN}/Xml.java": "package demo; class Xml { javax.xml.bind.JAXB bound; }"}
    built = build(tmp_path, files)
    assert (built.verdict, rules(built)) == ("verified", ["toolchain-too-new"])


@slow
def test_gradle(store, tmp_path):
    built = build(
        tmp_path,
        {"build.gradle": GRADLE, f"{MAIN}/Sum.java": SUM, f"{TESTS}/SumTest.java": JUPITER},
    )
    assert (built.verdict, baseline(built)) == ("verified", OF_JUPITER)
    assert outcomes(run(built, [ADDS], {f"{MAIN}/Sum.java": SUM.replace("+", "-")})) == {
        ADDS: "failed"
    }
    assert outcomes(run(built, [ADDS], {f"{MAIN}/Sum.java": "class {"})) == {ADDS: "error"}


@slow
def test_kotlin_without_the_plugin_portal(store, tmp_path):
    files = {
        "build.gradle.kts": """
            plugins { kotlin("jvm") version "2.0.0" }
            repositories { mavenCentral() }
            dependencies { testImplementation(kotlin("test")) }
            tasks.test { useJUnitPlatform() }
        """,
        "src/test/kotlin/ItTest.kt": "class ItTest { @kotlin.test.Test fun `it works`() {} }",
    }
    built = build(tmp_path, files)
    assert (baseline(built), rules(built)) == (
        {"ItTest#it works": "passed"},
        ["plugins-from-central"],
    )


@pytest.mark.parametrize(
    ("files", "date", "expected"),
    [
        ({"pom.xml": pom("demo")}, "2020-06-01", "8"),
        ({"pom.xml": pom("demo")}, "2024-06-01", "17"),
        ({"pom.xml": pom("demo", level="1.6")}, "2024-06-01", "11"),
        ({"pom.xml": pom("demo", level="21")}, "2024-06-01", "21"),
        ({"pom.xml": pom("demo"), ".sdkmanrc": "java=11.0.2-tem"}, "2024-06-01", "11"),
        (
            {"build.gradle": "", "gradle/wrapper/gradle-wrapper.properties": "gradle-6.8-bin.zip"},
            "2024-06-01",
            "11",
        ),
        ({"build.gradle.kts": "kotlin { jvmToolchain(11) }"}, "2024-06-01", "11"),
    ],
)
def test_the_version(tmp_path, files, date, expected):
    assert choices(recipe(tmp_path, files, date), "openjdk")[0][0] == expected


@slow
@pytest.mark.parametrize("files", [{"pom.xml": pom("demo", JUNIT_5)}, {"build.gradle": GRADLE}])
def test_a_recent_toolchain_gives_the_same_ids(store, tmp_path, files):
    code = {f"{MAIN}/Sum.java": SUM, f"{TESTS}/SumTest.java": JUPITER}
    assert baseline(build(tmp_path, files | code, RECENT)) == OF_JUPITER

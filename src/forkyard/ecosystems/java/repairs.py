"""Rules for the usual failures of Maven and Gradle."""

import re

from msgspec.structs import replace

from forkyard.ecosystems.java.gradle import HOME
from forkyard.ecosystems.java.toolchain import JDK
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Install, Run

_CLASS_FILES = {"53|54|55": "11", "5[6-9]|6[01]": "17", "6[2-5]": "21", "6[6-9]": "25"}
_TOO_OLD = {
    r"(?:invalid (?:target|source) release:|release version) (?P<version>[\d.]+)": "",
    r"invalid flag: --(release|add-\w+|module-path)|Unrecognized option: --add-\w+": "11",
    r"(?:JDK|Java) [Vv]ersion:? \S+ (?:\(.*\) )?(?:which )?is not in the allowed range \[?"
    r"(?P<version>[\d.]+)": "",
    r"requires (?:at least )?(?:Java|JVM(?: runtime version)?) (?P<version>\d+)": "",
    r"languageVersion=(?P<version>\d+)": "",
    **{
        rf"class file (has wrong )?version ({numbers})\.0|major\.minor version ({numbers})": series
        for numbers, series in _CLASS_FILES.items()
    },
}
_TOO_NEW = {
    r"(Source|Target) option (1\.)?5 is no longer supported|com\.sun:tools|tools\.jar"
    r"|package (javax\.(xml\.(bind|ws)|annotation|activation)|sun\.misc)\S* does not exist"
    r"|NoClassDefFoundError: javax/(xml/bind|activation)": "8",
    r"(Source|Target) option (1\.)?6 is no longer supported|InaccessibleObjectException"
    r"|does not (export|\"opens) \S+ to unnamed module": "11",
    r"(Source|Target) option (1\.)?7 is no longer supported": "17",
    r"Unsupported class file major version|is not supported by the current version of Byte Buddy"
    r"|NoSuchFieldError: .*JCTree|Could not initialize class org\.codehaus\.groovy": "",
}
_WERROR = re.compile(r"warnings found and -Werror specified")
_UNPACKAGED = re.compile(
    r"Artifact has not been packaged yet"
    r"|Could not (find|resolve) artifact \S+:(tests|test-jar|shaded)\S*-SNAPSHOT"
    r"|Could not find artifact \S+:maven-plugin:\S+-SNAPSHOT"
)
_NO_PORTAL = re.compile(
    r"Plugin \[id: .*\] was not found|Could not (GET|HEAD) '\S*(plugins\.gradle|gradle-plugins)\S*'"
)
_LENIENT = Run(
    "Letting Gradle compile with warnings",
    f"""\
mkdir -p {HOME}/init.d
cat >{HOME}/init.d/lenient.gradle <<'END'
gradle.taskGraph.whenReady {{ graph ->
    for (task in graph.allTasks) {{
        if (task instanceof JavaCompile) task.options.compilerArgs -= '-Werror'
        if (task.hasProperty('kotlinOptions')) task.kotlinOptions.allWarningsAsErrors = false
    }}
}}
END""",
)


def toolchain_too_old(failure: Failure) -> Changes:
    """The code, a plugin or a dependency needs a later JDK."""
    return JDK.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """The JDK has dropped or sealed what the build uses."""
    return JDK.too_new(failure, _TOO_NEW)


def warnings_as_errors(failure: Failure) -> Changes:
    """A POM's own -Werror can't be overruled, but an earlier JDK has fewer warnings."""
    if not (found := _WERROR.search(failure.text)):
        return
    if isinstance(failure.step, Install) and "gradle" in failure.step.command:
        yield found[0], edits.before_source(failure.recipe, _LENIENT)
    else:
        yield from JDK.too_new(failure, {_WERROR.pattern: ""})
        yield (
            found[0],
            edits.with_words(failure.recipe, "-Dmaven.compiler.failOnWarning=false", "MAVEN_OPTS"),
        )


def packaged_modules(failure: Failure) -> Changes:
    """One module needs another's jar, which only a later phase makes."""
    step = failure.step
    if isinstance(step, Install) and (found := _UNPACKAGED.search(failure.text)):
        recipe = edits.rewording(failure.recipe, step, " test -D", " package -D")
        yield (
            found[0],
            edits.with_suites(
                recipe,
                lambda part: replace(
                    part, command=part.command.replace("mvn -o test", "mvn -o package")
                ),
            ),
        )


def plugins_from_central(failure: Failure) -> Changes:
    """Gradle's plugin portal can't be reached. Many plugins are on Maven Central too."""
    if failure.step and (found := _NO_PORTAL.search(failure.text)):
        evidence = f"{found[0]}\nplugins come from Maven Central instead"
        yield evidence, edits.with_words(failure.recipe, "1", "FORKYARD_NO_PLUGIN_PORTAL")


RULES = (
    toolchain_too_old,
    toolchain_too_new,
    warnings_as_errors,
    packaged_modules,
    plugins_from_central,
)

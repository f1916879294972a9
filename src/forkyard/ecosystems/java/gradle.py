"""Gradle projects. Gradle itself comes from conda-forge, in the wrapper's major version."""

import re
from datetime import date
from importlib import resources

from forkyard.ecosystems.java.toolchain import JDK, needs
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import File
from forkyard.recipes.recipe import CACHES, Install, Reason, Suite

HOME = f"{CACHES}/gradle"

_BUILD_FILES = ("build.gradle*", "*/build.gradle*", "buildSrc/src/main/*/*.gradle*")
_RELEASES = {
    5: date(2018, 11, 26),
    6: date(2020, 2, 1),
    7: date(2021, 7, 1),
    8: date(2023, 5, 1),
    9: date(2025, 11, 1),
}
_NEWEST_JDK = {5: 11, 6: 11, 7: 17, 8: 21}
_TOOLCHAIN = re.compile(r"(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*(\d{1,2})\s*\)")
_PROPERTIES = (
    "org.gradle.daemon=false",
    "org.gradle.configuration-cache=false",
    "org.gradle.java.installations.auto-download=false",
    "org.gradle.welcome=never",
    "kotlin.compiler.execution.strategy=in-process",
)
# Gradle files what it fetched under the repository's address, so a mirror's must stay in force.
_FETCH = """\
mkdir -p {home}/init.d
cat >{home}/gradle.properties <<END
{properties}
forkyard.maven=$MAVEN_MIRROR
forkyard.plugins=$GRADLE_PLUGINS_MIRROR
END
cat >{home}/init.d/forkyard.gradle <<'END'
{script}END
gradle --console=plain fetchForTests testClasses
rm -rf {home}/daemon {home}/.tmp"""
_LISTING = rf"""find {HOME}/caches/modules-2/files-2.1 -name '*.jar' -printf '%P\n' |
sed -E 's|(.*)/(.*)/(.*)/(.*)/.*|\1:\2 \3 sha1:\4|'"""


def draft(project: Project, build_file: File, /) -> Draft:
    name = re.search(r"""rootProject\.name\s*=\s*["']([^"'$]+)""", project.text("settings.gradle*"))
    made, (major, source) = Draft(name=name and name[1]), _version(project)
    jdk = JDK.choose(project, needs(project, *_BUILD_FILES, newest=_NEWEST_JDK.get(major, 99)))
    if exact := _TOOLCHAIN.search(project.text(*_BUILD_FILES)):
        jdk = Choice(exact[1], build_file.path)
    if major > 8 and int(jdk.series) < 17:
        jdk = Choice("17", source)
    JDK.add(made, jdk, {"GRADLE_USER_HOME": HOME}, {"gradle": str(major)})
    made.reasons.append(Reason("gradle", str(major), source))
    script = resources.files(__package__).joinpath("repositories.gradle").read_text()
    command = _FETCH.format(home=HOME, properties="\n".join(_PROPERTIES), script=script)
    made.dependencies.append(
        Install("Fetching and compiling with Gradle", command, "maven", _LISTING, project.directory)
    )
    made.test(
        Suite("command", "gradle --offline test", project.directory, optional=True), build_file.path
    )
    return made


def _version(project: Project) -> tuple[int, str]:
    for file in project.tree.files("gradle/wrapper/gradle-wrapper.properties"):
        if found := re.search(r"gradle-(\d{1,2})\.", file.text_or_nothing()):
            return max(int(found[1]), min(_RELEASES)), file.path
    released = (major for major, since in _RELEASES.items() if since <= project.date.date())
    return max(released, default=min(_RELEASES)), "its date"

"""Maven projects."""

import re
from datetime import date
from xml.etree import ElementTree

from forkyard.ecosystems.java.toolchain import JDK, needs
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.tree import File
from forkyard.recipes.recipe import CACHES, Install, Suite

_REPOSITORY = f"{CACHES}/maven"
_SKIPPED = (
    *("checkstyle.skip", "spotless.check.skip", "spotbugs.skip", "findbugs.skip", "pmd.skip"),
    *("cpd.skip", "rat.skip", "license.skip", "fmt.skip", "formatter.skip", "impsort.skip"),
    *("maven.javadoc.skip", "gpg.skip", "dependency-check.skip", "japicmp.skip", "revapi.skip"),
)
"""Plugins that judge or rewrite the source, or prepare a release. None bears on a test."""
_OPTIONS = (
    f"-Dmaven.repo.local={_REPOSITORY}",
    "-XX:TieredStopAtLevel=1",  # Maven seldom runs long enough to gain from the second compiler.
    *(f"-D{name}=true" for name in _SKIPPED),
)

# Surefire fetches the provider for a test framework only when it is about to run tests. So it is
# let go that far, with a "java" that runs nothing.
_FETCH = """\
mvn -B --no-transfer-progress test -DskipTests
mkdir -p /tmp/idle/bin && cp /bin/true /tmp/idle/bin/java
mvn -B --fail-never test -Djvm=/tmp/idle/bin/java -DforkCount=1 >/tmp/idle/log 2>&1
if grep 'ERROR.*surefire.*Could not transfer' /tmp/idle/log; then exit 1; fi
find . -name surefire-reports -prune -exec rm -r {} +
"""
# These record where each file came from, which offline Maven would hold against it.
_TIDY = f"find {_REPOSITORY} -regex '.*[.]\\(lastUpdated\\|repositories\\)' -delete"
# The project's own modules, if they were installed, have local metadata.
_LISTING = rf"""cd {_REPOSITORY} && find . -name '*.jar' -exec sha256sum {{}} + |
while read -r sum jar; do [ -e "${{jar%/*/*}}/maven-metadata-local.xml" ] || echo "${{jar%/*}} $sum"
done | sed -E 's|^./(.*)/(.*)/(.*) |\1:\2 \3 sha256:|; y|/|.|'"""


def draft(project: Project, pom: File, /) -> Draft:
    """Raises InputError if the POM is no XML."""
    made = Draft(name=_read(pom).findtext("{*}artifactId"))
    jdk = JDK.choose(project, needs(project, "pom.xml", "*/pom.xml"))
    JDK.add(made, jdk, {"MAVEN_OPTS": " ".join(_OPTIONS)}, {"maven": _version(project)})
    made.dependencies.append(
        Install(
            "Fetching and compiling with Maven",
            _FETCH + _TIDY,
            "maven",
            _LISTING,
            project.directory,
        )
    )
    made.test(Suite("command", "mvn -o test", project.directory, optional=True), pom.path)
    return made


def _read(pom: File) -> ElementTree.Element:
    # Maven's own parser knows HTML's entities.
    text = re.sub(r"&(?!#|(amp|lt|gt|quot|apos);)\w+;", "", pom.text().lstrip())
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise pom.malformed(str(error).partition(":")[0], error.position[0]) from None


def _version(project: Project) -> str:
    """Its wrapper's, else that of its day. From 3.8 on, Maven refuses plain http repositories."""
    wrapped = re.search(
        r"apache-maven-3\.(\d+)", project.text(".mvn/wrapper/maven-wrapper.properties")
    )
    day = project.date.date()
    usual = 9 if day >= date(2023, 3, 1) else 8 if day >= date(2021, 5, 1) else 6
    return f"3.{max(int(wrapped[1][:2]), 6) if wrapped else usual}"

"""Java's releases with long-term support, and which of them a project needs."""

import re
from datetime import date

from forkyard.ecosystems.language import Project
from forkyard.ecosystems.toolchains import Choice, Tool

JDK = Tool(
    "openjdk",
    "/opt/java",
    # Projects take some three years to move to a release.
    {
        "8": date(2014, 3, 18),
        "11": date(2021, 9, 25),
        "17": date(2023, 9, 14),
        "21": date(2025, 9, 19),
        "25": date(2028, 9, 16),
    },
    spelling="java|jdk",
    version_files=(".java-version",),
)

_LEVEL = re.compile(
    r"<(?:maven\.compiler\.)?(?:release|source|target|jvmTarget|(?:java|jdk)[.-]?version)>\s*([\d.]+)\s*<"
    r"|(?:Compatibility|jvmTarget|release)\b[\s=(\"']+(?:JavaVersion\.VERSION_|JvmTarget\.JVM_)?([\d._]+)",
    re.IGNORECASE,
)
_LAST_TO_COMPILE = {"5": 8, "6": 11, "7": 17}


def needs(project: Project, *build_files: str, newest: int = 99) -> Choice:
    """The range that can compile for the levels which the build files name."""
    found = [
        (level, file.path)
        for file in project.tree.files(*build_files)
        for match in _LEVEL.finditer(file.text_or_nothing())
        if (level := re.sub(r"^1[._]|[._].*", "", match[1] or match[2])).isdecimal()
        and 4 < int(level[:3]) < 99
    ]
    level, source = max(found, key=lambda each: int(each[0]), default=("8", "its build tool"))
    last = max(min(_LAST_TO_COMPILE.get(level, newest), newest), int(JDK.series(level) or level))
    return Choice(f">={level} <={last}", source)

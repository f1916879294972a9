"""Go's releases, which come each February and August."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule

GO = Tool(
    "go",
    "/opt/go",
    schedule((f"1.{minor}" for minor in range(14, 60)), date(2020, 4, 1), 182.6),
    spelling="go|golang",
    version_files=(".go-version",),
    stride=2,
)

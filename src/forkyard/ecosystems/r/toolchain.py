"""R's releases, which come each April."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule

R_TOOL = Tool(
    "r-base",
    "/opt/r",
    # testthat 3, which runs a package from its source, is built for none before 4.0.
    schedule((f"4.{minor}" for minor in range(7)), date(2020, 10, 1), 365.25),
    spelling="r",
)

"""Ruby's releases, which come each Christmas."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule

DEBIANS = "3.1"
RUBY = Tool(
    "ruby",
    "/opt/ruby",
    # 2.6 is the first that comes with Bundler.
    schedule(("2.6", "2.7", "3.0", "3.1", "3.2", "3.3", "3.4", "4.0"), date(2019, 6, 25), 365.25),
    spelling="ruby|rvm",
    version_files=(".ruby-version",),
    debian={DEBIANS: ("ruby", "ruby-bundler", "ruby-dev")},
)

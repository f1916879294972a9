"""Node's releases with long-term support, which begins in the October of every year."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule

_LTS = "dubnium erbium fermium gallium hydrogen iron jod krypton"
NODE = Tool(
    "nodejs",
    "/opt/node",
    # Before 10, npm can't resolve by date.
    schedule(map(str, range(10, 28, 2)), date(2018, 10, 30), 365.25),
    spelling="node(?:[_-]?js)?",
    version_files=(".nvmrc", ".node-version"),
    nicknames={"lts/" + name: str(10 + 2 * n) for n, name in enumerate(_LTS.split())},
)

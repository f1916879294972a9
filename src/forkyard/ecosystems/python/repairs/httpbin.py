"""The rule for tests of HTTP clients, which often talk to the public echo server httpbin.org."""

import re

from forkyard.ecosystems.python.repairs.case import Case, testing
from forkyard.ecosystems.rules import Changes
from forkyard.recipes import edits
from forkyard.recipes.recipe import Serve
from forkyard.results.diagnosis import cause_of

_PORT = 18080
_SERVER = Serve(
    "httpbin",
    f"/usr/bin/python3 -I -c 'import httpbin; httpbin.app.run(port={_PORT})'",
    ready=_PORT,
)
_OVERRIDE = re.compile(
    r"""(?:getenv|environ\.get)\(\s*["'](\w+)["'],\s*["']https?://httpbin\.org(/?)["']"""
)


@testing
def httpbin_service(case: Case) -> Changes:
    """Tests can't reach httpbin.org, and take another address from a variable."""
    failures = [line for line in case.messages if cause_of(line) == "network"]
    if not failures or _SERVER in case.recipe.steps:
        return
    found = (each for file in case.code.files for each in _OVERRIDE.findall(case.code.text(file)))
    if addresses := {name: f"http://127.0.0.1:{_PORT}{slash}" for name, slash in found}:
        recipe = edits.with_apt(case.recipe, ["python3-httpbin"], late=True)
        yield failures[0], edits.appending(edits.with_variables(recipe, addresses), _SERVER)

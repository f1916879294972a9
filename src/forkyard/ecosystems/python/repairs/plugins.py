"""Rules for pytest plugins that a suite needs and nothing declares."""

import re

from forkyard.ecosystems.python import plugins
from forkyard.ecosystems.python.repairs import providers
from forkyard.ecosystems.python.repairs.case import Case, testing, with_pytest_options
from forkyard.ecosystems.rules import Changes

_UNKNOWN = re.compile(
    r"unrecognized arguments: (.+)|Unknown config option: (\S+)|fixture '(\w+)' not found"
    r"|'(\w+)' not found in `markers`|Unknown pytest\.mark\.(\w+)|Missing required plugins: (.+)"
    r"|module 'pytest' has no attribute '(\w+)'"
)
_NOT_AWAITED = re.compile(
    r"async def functions? (?:are not natively supported|and no async plugin)"
    r"|'(?:async_generator|coroutine)' object (?:has no attribute|is not|does not)"
    r"|requested an async fixture"
)


@testing
def missing_plugin(case: Case) -> Changes:
    """An option, setting, marker or fixture belongs to a plugin that is not installed."""
    wanted: dict[str, str] = {}
    for unknown in _UNKNOWN.finditer(case.text):
        said = unknown[unknown.lastindex or 0]
        required = re.findall(r"(?:^|, )([A-Za-z][\w.-]*)", said)
        names = required if unknown[6] else map(plugins.provider, re.findall(r"[\w.-]+", said))
        wanted |= {name: unknown[0] for name in names if name and name not in case.installed}
    if wanted:
        declared = providers.declared_lines(case)
        evidence = "\n".join(dict.fromkeys(wanted.values()))
        yield evidence, case.adding(declared.get(name, name) for name in wanted)


@testing
def async_tests(case: Case) -> Changes:
    """Coroutines are skipped or failed without being run, for want of a plugin or of its mode."""
    sign = _NOT_AWAITED.search(f"{case.text}\n{case.skips}")
    if not (sign and case.uses_pytest):
        return
    is_trio = case.code.tests_mention(r"mark\.trio\b") is not None
    plugin, mode = (
        ("pytest-trio", "trio_mode=true") if is_trio else ("pytest-asyncio", "asyncio_mode=auto")
    )
    recipe = case.recipe if plugin in case.installed else case.adding([plugin])
    if case.code.tests_mention(r"mark\.(asyncio|trio)\b"):
        yield sign[0], recipe
    yield sign[0], with_pytest_options(recipe, "-o", mode)


RULES = (missing_plugin, async_tests)

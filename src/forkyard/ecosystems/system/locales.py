"""Rules for locales and time zones."""

import re

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Run

_LOCALE = r"\b[a-z]{2,3}_[A-Z]{2}\b[\w.@-]*"
_NO_LOCALE = re.compile(
    r"unsupported locale setting|locale::facet::_S_create_c_locale name not valid"
    r"|setlocale: LC_\w+: cannot change locale"
)
_SKIPPED_FOR_LOCALE = re.compile(
    rf"(?i:\blocales?\b)[^;\n]{{0,40}}?(?:{_LOCALE}|not \w+|missing|unavailable|required|needed)"
    rf"|(?:{_LOCALE}|(?i:\b(?:requires?|needs?|missing|no|not|cannot)\b))[^;\n]{{0,40}}? locales?\b"
)
_NO_ZONE = re.compile(
    r"No time zone found with key [\w/+-]+|unknown time zone [\w/+-]+"
    r"|No such file or directory: '/usr/share/zoneinfo[\w/.+-]*'"
)
_NO_LOCAL_ZONE = re.compile(
    r"No such file or directory: '/etc/(?:localtime|timezone)'|KeyError: 'TZ'"
    r"|Can ?not find any time ?zone configuration"
)
_UTC = Run(
    "Setting the time zone to UTC",
    "ln -sf /usr/share/zoneinfo/Etc/UTC /etc/localtime && echo Etc/UTC > /etc/timezone",
)


def missing_locale(failure: Failure) -> Changes:
    """The error seldom says which locale, so all come, compiled, in a layer that projects share."""
    # With no results, the text may be a skip's evidence that is shown again.
    skips = failure.skips if failure.report.results or failure.step else failure.text
    if match := _NO_LOCALE.search(failure.text) or _SKIPPED_FOR_LOCALE.search(skips):
        recipe = edits.with_apt(failure.recipe, ["locales-all"], late=failure.has_installed)
        yield match[0].strip(), recipe


def missing_time_zone(failure: Failure) -> Changes:
    """A zone can't be found, or the machine's own is not set."""
    text = f"{failure.text}\n{failure.skips}"
    recipe = edits.with_apt(failure.recipe, ["tzdata"])
    if match := _NO_ZONE.search(text):
        # An interpreter from conda-forge looks only in its own prefix.
        yield match[0], edits.with_variables(recipe, {"PYTHONTZPATH": "/usr/share/zoneinfo"})
    if match := _NO_LOCAL_ZONE.search(text):
        yield match[0], edits.with_variables(edits.appending(recipe, _UTC), {"TZ": "UTC"})


RULES = (missing_locale, missing_time_zone)

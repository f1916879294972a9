"""The rules that hold for every language, in the order in which they are asked."""

from collections.abc import Iterator

from forkyard.ecosystems import rules
from forkyard.ecosystems.rules import Failure, Repair
from forkyard.ecosystems.system import browser, files, hints, locales, privilege, services


def find(failure: Failure) -> Iterator[Repair]:
    """The changes that the evidence calls for, likeliest first."""
    return rules.apply(
        (browser.browser, privilege.ordinary_user, *files.RULES, *locales.RULES, *services.RULES),
        failure,
    )


def guess(failure: Failure) -> Iterator[Repair]:
    """The changes to try once a language's own rules are spent."""
    return rules.apply(hints.RULES, failure)

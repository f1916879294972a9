"""Rules for Go's usual failures."""

import re

from forkyard.ecosystems.go.toolchain import GO
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits

_TOO_OLD = {
    r"requires go >= (?P<version>1\.\d+)": "",
    r"note: module requires Go (?P<version>1\.\d+)": "",
    r"package (embed|io/fs) is not in (GOROOT|std)"
    r"|undefined: (io\.(ReadAll|Discard)|os\.ReadFile)": "1.16",
    r"undefined: (any|comparable)\b|package net/netip is not in": "1.18",
    r"package (slices|maps|cmp|log/slog) is not in (GOROOT|std)": "1.21",
    r"package (iter|unique) is not in (GOROOT|std)": "1.23",
    r"package [a-z/\d]+ is not in (GOROOT|std)|unknown directive: \w+|invalid go version": "",
    r"internal compiler error": "",
}
_TOO_NEW = {
    r"can't be built on Go 1\.\d+|assume-no-moving-gc|link: .*invalid reference to \S+"
    r"|//go:linkname must refer to declared function|invalid array length -delta \* delta": "",
}
_UNTIDY = re.compile(
    r"missing go\.sum entry|updates to go\.(mod|sum) needed|inconsistent vendoring"
    r"|no required module provides package"
)
_VET = re.compile(r"(?m)^# \[\S+\]$|^vet: .*")


def toolchain_too_old(failure: Failure) -> Changes:
    """The code or a dependency needs a later Go."""
    return GO.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """A dependency reaches into the runtime, which has since changed."""
    return GO.too_new(failure, _TOO_NEW)


def untidy_module(failure: Failure) -> Changes:
    """go.mod, go.sum or vendor/ is behind the code: let Go bring them up to date as it builds."""
    if found := _UNTIDY.search(failure.text):
        yield found[0], edits.with_words(failure.recipe, "-mod=mod", "GOFLAGS")


def vet_findings(failure: Failure) -> Changes:
    """`go test` runs vet first, and refuses a package over what is only a warning."""
    if failure.report.uncollected and (found := _VET.search(failure.text)):
        yield found[0], edits.with_words(failure.recipe, "-vet=off", "GOFLAGS")


RULES = (toolchain_too_old, toolchain_too_new, untidy_module, vet_findings)

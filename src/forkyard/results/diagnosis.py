"""Why tests still fail, in groups that each call for one remedy."""

import re
from collections import Counter
from collections.abc import Collection

from forkyard.results.outcomes import Cause, Diagnosis, TestResult
from forkyard.results.report import Report
from forkyard.results.verdict import is_enough

MEANINGS: dict[Cause, str] = {
    "network": "needs the network, or a server",
    "credential": "needs a credential",
    "variable": "needs an environment variable",
    "gpu": "needs a GPU",
    "missing-file": "needs a file that is missing",
    "dependency": "needs a package or program that was not found",
    "timeout": "hangs, or takes too long",
    "flaky": "flaky: passed when run again",
    "project": "likely the project's own bug",
    "installation": "does not install",
}

_OUT_OF_REACH: tuple[Cause, ...] = ("network", "credential", "gpu", "missing-file", "timeout")
"""What no other choice of packages would mend."""

_SIGNS: dict[Cause, str] = {
    "gpu": r"\bCUDA\b|(?i:nvidia[- ](driver|smi)|libcuda|\bno gpus?\b|\bgpu is required)|NVML|NCCL",
    "network": r"name resolution|Name or service not known|Network is unreachable|gaierror"
    r"|(?<!Close)Connect(ion)?(Refused)?(Error|Timeout)|Connection (error|refused)|URLError"
    r"|Max retries exceeded|[Cc](ould ?n.t|an ?not|ould not) (connect|resolve|reach)"
    r"|(Failed|Unable) to (connect|resolve|establish)|ServerSelectionTimeout|OfflineMode"
    r"|LocalEntryNotFound|load it from 'https?:|(?i:internet connection|the internet)"
    r"|Error while fetching server API|valid Docker environment|ENOTFOUND|EAI_AGAIN|ECONNREFUSED"
    r"|\bdial (tcp|udp)|UnknownHostException|failed to lookup address|getaddrinfo",
    "credential": r"(?i:api[-_ ]?(key|token)|credentials?\b|access[-_ ](key|token)|unauthori[sz]ed"
    r"|authentication ?(error|failed|required)|must specify a region)"
    r"|[A-Z]_(TOKEN|SECRET|PASSWORD|KEY)\b",
    "dependency": r"No module named|cannot open shared object|command not found|DistributionNotF"
    r"|PackageNotFoundError|fixture '\w+' not found|pip install|(is|are) not installed"
    r"|Is \w+ installed|Cannot find (module|package)|executable file not found|cannot load such"
    r"|there is no package called|NoClassDefFoundError|(Class|Interface) \S+ not found",
    "missing-file": r"^(?!.*/tmp/pytest-of-).*(FileNotFoundError|No such file or directory"
    r"|(?i:(file|path|directory)\b.*(does not exist|not found))|Resource \S+ not found"
    r"|unable to open database file|ENOENT: no such|no such file or directory)",
    "variable": r"KeyError: '[A-Z][A-Z0-9]*_[A-Z0-9_]+'|(?i:environment variable)",
    "timeout": r"^(Timed out|The suite timed out) after|^Never ran$|^Failed: Timeout",
}
_ASSERTION = re.compile(r"(AssertionError: )?assert |AssertionError: .* (!=|not found in) ")
_MISFIT = re.compile(r"unexpected keyword argument|cannot import name|has no attribute")
"""These quote a name from the code, such as `api_key`."""
_TRIED_THE_NETWORK = re.compile(
    r"(?!(Type|Import|Name|Syntax)Error(?!.*NoneType)|\S*(Pydantic|Warning)).*\[tried the network]$"
)
"""A reporter's note that packets went nowhere. That doesn't explain code which doesn't fit."""
_MOST_EXAMPLES = 5


def describe(found: Diagnosis) -> str:
    """A group in one line."""
    count = f"{found.tests} test{'s' * (found.tests != 1)}: " if found.tests else ""
    return f"{count}{MEANINGS[found.cause]} ({found.evidence})"


def is_assertion(message: str) -> bool:
    """Whether a message quotes a test's data, in which any word may occur."""
    return bool(_ASSERTION.match(message))


def cause_of(message: str) -> Cause:
    """What a failure's message points to. Where it shows no other cause, that is the project."""
    if _MISFIT.search(message):
        return "project"
    signs = {} if is_assertion(message) else _SIGNS
    fallback: Cause = "network" if _TRIED_THE_NETWORK.match(message) else "project"
    return next((cause for cause, sign in signs.items() if re.search(sign, message)), fallback)


def diagnose(report: Report, flaky: Collection[str] = ()) -> tuple[Diagnosis, ...]:
    """The failures and errors in groups, largest first. `flaky` are ids that have since passed."""
    groups: dict[Cause, list[TestResult]] = {}
    for result in report.failures:
        cause = "flaky" if result.id in flaky else cause_of(result.message)
        groups.setdefault(cause, []).append(result)
    if not groups:
        return tuple(Diagnosis(cause_of(line), 0, line) for line in report.interruptions[:1])
    found = (_summary(cause, results) for cause, results in groups.items())
    return tuple(sorted(found, key=lambda diagnosis: -diagnosis.tests))


def is_out_of_reach(report: Report) -> bool:
    """Whether the suite would fall short even if all were mended that a recipe can mend."""
    groups = diagnose(report)
    lost = sum(group.tests for group in groups if group.cause in _OUT_OF_REACH)
    if groups and all(group.cause in _OUT_OF_REACH for group in groups):
        return True
    if any(cause_of(message) in _OUT_OF_REACH for message in report.collection_errors):
        return True
    return report.collected and not is_enough(report.ran - lost, report.ran)


def _summary(cause: Cause, results: list[TestResult]) -> Diagnosis:
    ((message, _),) = Counter(result.message for result in results).most_common(1)
    return Diagnosis(cause, len(results), message, tuple(r.id for r in results[:_MOST_EXAMPLES]))

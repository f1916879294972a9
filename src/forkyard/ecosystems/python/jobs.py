"""Choosing, among the ways that a project runs its tests, the one to follow."""

import re

from forkyard.ecosystems.python.declarations import Declarations, Job, Minor

_UNUSUAL = re.compile(
    r"min(imum|imal)?(deps|vers\w*)?|(lowest|oldest|pre|dev)(deps|infra)?|\w+main"
    r"|\w*(dev|devel|master|nightly)"
    r"|upstream|downstream|pypy\d*|jython|docs?|doctests?|lint\w*|style|typing|types|mypy|bench\w*"
    r"|perf\w*|integration|e2e|examples?|fuzz\w*|release|publish|deploy|wheels?|gpu|cuda"
    r"|compar\w+|windows|win|macos|osx|emscripten|pyodide"
)
_PINNING = re.compile(r"-(?!py(thon)?\d)[a-z]+\d{2,}(-|$)")
"""A factor such as "numpy121" holds a dependency back, and a job without one has the usual."""
_USEFUL_VARIABLES = re.compile(
    r"DJANGO_\w+|PYTHONHASHSEED|PYTHONPATH|TZ|MPLBACKEND|QT_QPA_PLATFORM"
)


def choose(declared: Declarations, python: Minor) -> Job | None:
    """The fullest ordinary job for this interpreter, or for the nearest one."""
    ordinary = [job for job in declared.jobs if job.invocations and not is_unusual(job.name)]
    return max(ordinary, key=lambda job: _merit(job, python), default=None)


def is_unusual(name: str) -> bool:
    """Whether a name speaks of odd versions, other systems, or work other than the suite."""
    return any(_UNUSUAL.fullmatch(word) for word in re.split(r"[-_. ]+", name.lower()))


def variables(job: Job | None) -> dict[str, str]:
    """The job's variables that change how tests behave. The rest may be secrets or CI's own."""
    found = job.variables.items() if job else ()
    return {k: v for k, v in found if _USEFUL_VARIABLES.fullmatch(k) and v and "$" not in v}


def _merit(job: Job, python: Minor) -> tuple[object, ...]:
    """Higher is better. The versions come last, so that the newest of equals wins."""
    is_for_developers = not job.needs.source.lower().endswith((".yml", ".yaml"))
    return (
        not any("://" in line for line in job.needs.requirements),
        not _runs_single_files(job),
        is_for_developers and bool(job.needs),
        any(invocation.runner != "other" for invocation in job.invocations),
        -_distance(job, python),
        bool(re.fullmatch(r"(run[-_]|unit[-_]?|py|hatch-)?tests?", job.name)),
        not _PINNING.search(job.name),
        len(job.needs),
        [int(number) for number in re.findall(r"\d{1,9}", " ".join(job.needs.requirements))],
    )


def _runs_single_files(job: Job) -> bool:
    """Such a job checks one thing, where another runs the suite."""
    files = (
        [w for w in each.arguments if re.fullmatch(r"[^*]*\.py", w)] for each in job.invocations
    )
    return job.runs("pytest") and all(files)


def _distance(job: Job, python: Minor) -> float:
    """tox's bare "py" ranks low, since it lacks the dependencies that factors select."""
    if job.python is None:
        return 10 if job.name == "py" else 1.5
    return abs(job.python[1] - python[1]) + 20 * abs(job.python[0] - python[0])

"""Rules that plan a recipe anew, for another interpreter or another date."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from forkyard.ecosystems import rules
from forkyard.ecosystems.protocol import Request
from forkyard.ecosystems.python import catalogue, interpreter, lines
from forkyard.ecosystems.python.declarations import Minor
from forkyard.ecosystems.python.repairs.building import UNBUILDABLE
from forkyard.ecosystems.python.repairs.case import Case
from forkyard.ecosystems.python.repairs.resolving import NEEDS_OTHER_PYTHON
from forkyard.ecosystems.rules import Changes, Repair
from forkyard.errors import InputError
from forkyard.recipes.recipe import Recipe

_REMOVED_AFTER: dict[Minor, str] = {
    (2, 7): r"Missing parentheses in call to 'print'"
    r"|name '(unicode|xrange|basestring)' is not defined",
    (3, 9): r"module 'collections' has no attribute|cannot import name '\w+' from 'collections'"
    r"|got an unexpected keyword argument 'loop'",
    (3, 10): r"has no attribute '(getargspec|formatargspec|coroutine)'"
    r"|mutable default .* is not allowed",
    (3, 11): r"No module named '(imp|distutils|asyncore|asynchat|smtpd)'|'ImpImporter'"
    r"|has no attribute '(assert(Equals|RaisesRegexp|RegexpMatches|DictContainsSubset))'"
    r"|has no attribute 'SafeConfigParser'|keyword-only argument: 'recursive_guard'",
    (3, 12): r"No module named '(py)?(audioop|cgi|cgitb|crypt|imghdr|pipes|telnetlib|lib2to3)'"
    r"|No module named '(aifc|uu)'",
}
_ADDED_IN: dict[Minor, str] = {
    (3, 9): r"'(type|ABCMeta)' object is not subscriptable|No module named 'zoneinfo'",
    (3, 10): r"unsupported operand type\(s\) for \|: '(type|\w*Meta|\w*GenericAlias)'"
    r"|cannot import name '(TypeAlias|ParamSpec|TypeGuard|pairwise)' from '(typing|itertools)'",
    (3, 11): r"cannot import name '(Self|NotRequired|Unpack|Never)' from 'typing'"
    r"|cannot import name '(StrEnum|UTC)' from '(enum|datetime)'|No module named 'tomllib'"
    r"|module '(asyncio|datetime)' has no attribute '(timeout|TaskGroup|UTC)'",
    (3, 12): r"SyntaxError: f-string"
    r"|cannot import name '(override|batched)' from '(typing|itertools)'",
}
_BUILT = re.compile(r"Failed to build `([\w.-]+==[^\s`]+)`")
_NEWER_SYNTAX = re.compile(r"SyntaxError: (invalid syntax|expected '\(')")
_OTHER_WHEELS = re.compile(r"wheels for `\S+` \S+ with the following Python \w+ tags?: ([^.]*)")
_MISMATCH = re.compile(
    r"(?m)\b(?:ImportError|AttributeError|TypeError|\w*(?:Deprecation|Future|Removed)\w*Warning"
    r"|Pydantic\w+Error): (?!cannot import .*\(/testbed/).*"
    r"|No module named '\w+\.\w.*|binary incompatibility|No solution found"
)
_MONTH = timedelta(days=30)
_MANY_PINS = 4
"""Of so many, some are bound to be newer than a date that is only guessed."""


def find(
    case: Case, request: Request, propose: Callable[[Request], list[Recipe]]
) -> Iterator[Repair]:
    """What the user chose with --python or --as-of is never changed."""

    def another_interpreter(case: Case) -> Changes:
        for evidence, version in () if request.python else _interpreters(case):
            try:
                recipes = propose(dataclasses.replace(request, python=lines.dotted(version)))
            except InputError:  # The project rules that version out.
                continue
            yield evidence, recipes[0]

    def another_date(case: Case) -> Changes:
        for evidence, date in () if request.as_of else _dates(case, request):
            yield evidence, propose(dataclasses.replace(request, as_of=date))[0]

    for repair in rules.apply((another_interpreter,), case):
        is_plain = bool(case.step) and not UNBUILDABLE.match(repair.evidence)
        yield dataclasses.replace(repair, is_urgent=is_plain)
    yield from rules.apply((another_date,), case)


def _interpreters(case: Case) -> Iterator[tuple[str, Minor]]:
    python, text = case.python, case.complaint if case.step else case.text
    if (sign := NEEDS_OTHER_PYTHON.search(text)) and (named := re.search(r"3\.\d+", sign[1])):
        yield sign[0], max(lines.minor(named[0]) or python, (3, python[1] + 1))
    if (pin := _BUILT.search(text)) and catalogue.predates(pin[1], python):
        earlier = (v for v in interpreter.available() if not catalogue.predates(pin[1], v))
        yield f"{pin[1]} has no wheel for Python {lines.dotted(python)}", max(earlier)
    for last, pattern in _REMOVED_AFTER.items():
        if python > last and (sign := re.search(pattern, text)):
            yield sign[0], last
    for first, pattern in _ADDED_IN.items():
        if python < first and (sign := re.search(pattern, text)):
            yield sign[0], first
    if sign := _OTHER_WHEELS.search(text):
        if minors := [int(minor) for minor in re.findall(r"`cp3(\d+)", sign[1])]:
            yield sign[0], (3, min(minors, key=lambda minor: abs(minor - python[1])))
    elif python > (3, 7) and not _has_moved(case) and (sign := UNBUILDABLE.search(text)):
        yield sign[0], (3, python[1] - 1)
    elif python[0] == 3 and (sign := _NEWER_SYNTAX.search(text)):
        known = (v for v in interpreter.available() if interpreter.released(v) < case.main.as_of)
        yield sign[0], max([python, *known])


def _has_moved(case: Case) -> bool:
    """One step back is worth a try on weak evidence, but not one after another."""
    return any(reason.choice == "another-interpreter" for reason in case.recipe.reasons)


def _dates(case: Case, request: Request) -> Iterator[tuple[str, datetime]]:
    """Developers work with what they installed when they last touched their lists."""
    said = case.log if case.step else "\n".join(case.messages)
    if not (sign := _MISMATCH.search(said) or UNBUILDABLE.search(case.complaint)):
        return
    declared, dates = case.declared, [request.date]
    lists = [*declared.locks, *declared.environments[:1], *declared.dependencies[:1]]
    changes = {needs.source: request.last_change(needs.source) for needs in lists}
    options = [(f"{path} last changed on", date) for path, date in changes.items() if date]
    listed = (*case.main.requirements, *case.main.constraints, *case.main.expected)
    if sum("==" in line.partition(";")[0] for line in listed) < _MANY_PINS:
        options.append(("half a year before the source is", request.date - 6 * _MONTH))
    if (later := request.date + 3 * _MONTH) < datetime.now(UTC) and "import" in sign[0].lower():
        options.append(("three months after the source is", later))
    for why, date in options:
        if all(abs(date - other) > _MONTH / 2 for other in dates):
            dates.append(date)
            yield f"{sign[0][:200]}\n{why} {date:%Y-%m-%d}", date

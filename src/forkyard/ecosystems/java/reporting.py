"""Reads Surefire's XML reports. A test's id is CLASS#METHOD.

Maven's console gives no result, only which class is running and which module failed to build.
"""

import re
from collections.abc import Iterator

from forkyard.ecosystems import guests
from forkyard.results import events, junit
from forkyard.results.console import first_error, plain
from forkyard.results.events import Event, Plan
from forkyard.results.names import Names

_CLASS = r"(?P<name>[\w.$]+\.[\w$]+|[A-Z][\w$]*)"
_RUNNING = re.compile(rf"(\[INFO\] )?Running {_CLASS}$")
_RAN = re.compile(rf"(\[\w+\] +)?Tests run: \d.*Time elapsed.*?( in {_CLASS})?$")
_FAILED_GOAL = re.compile(r"\[ERROR\] Failed to execute goal .*?on project (\S+): ")
_CRASH = re.compile(r"The forked VM terminated without")
_METHOD = re.compile(r"(\w+)([(\[{].*)?")


def maven_options(folder: str, plan: Plan) -> dict[str, bytes]:
    """Files that tell Surefire to come as near to a plan as all its versions can."""
    classes: dict[str, set[str]] = {}
    for name in plan.selected:
        group, _, test = name.partition("#")
        method = _METHOD.fullmatch(test)
        classes.setdefault(group, set()).add(method[1] if method and not method[2] else "")
    spent = {name.partition("#")[0] for name in (*plan.done, *plan.abandoned)}
    options = []
    if classes:
        chosen = [_pattern(name, methods) for name, methods in classes.items() if name not in spent]
        options = [
            f"-Dtest={','.join(chosen) or 'None'}",
            "-DfailIfNoTests=false",
            "-Dsurefire.failIfNoSpecifiedTests=false",
        ]
    elif spent:
        options = [f"-Dsurefire.excludesFile={folder}/java/excluded"]
    excluded = (f"{name.partition('$')[0].replace('.', '/')}.java" for name in sorted(spent))
    return {
        "java/options": guests.lines(options),
        "java/excluded": guests.lines(["**/*$*", *excluded]),
    }


def _pattern(group: str, methods: set[str]) -> str:
    if not re.fullmatch(r"[\w.$]+", group):
        return "None"
    outer, is_nested, _ = group.partition("$")
    if not is_nested and len(methods) == 1 and all(methods):
        return f"{group}#{min(methods)}*"
    return f"{outer},{outer.replace('.', '/')}/**/*Test*" if outer.islower() else outer


class Surefire:
    """The dialect."""

    def __init__(self) -> None:
        self._running: list[str] = []
        self._errors: list[str] = []
        self._has_crashed = False

    def __call__(self, verb: str, text: str) -> Iterator[Event]:
        match verb:
            case "begin":
                self._running, self._errors, self._has_crashed = [], [], False
                yield events.Begin(is_rough=True, separators=("#", "$", ".", "(", "[", "{"))
            case "line":
                yield from self._read(plain(text))
            case "report":
                names = Names()
                for case in junit.cases(junit.document(text)):
                    name = names.unique(f"{case.group}#{case.name}" if case.name else case.group)
                    yield from (events.Found(name), events.Result(name, case.outcome, case.message))
            case "end":
                yield from self._end(has_failed=text != "0")

    def _read(self, line: str) -> Iterator[Event]:
        if running := _RUNNING.match(line):
            self._running.append(running["name"])
            yield events.Enter(running["name"], "the tests")
        elif (ran := _RAN.match(line)) and self._running:
            name = ran["name"] if ran["name"] in self._running else self._running[-1]
            self._running.remove(name)
            yield events.Leave(name)
        elif line.startswith("[ERROR]"):
            self._errors.append(line)
            self._has_crashed |= bool(_CRASH.search(line))

    def _end(self, *, has_failed: bool) -> Iterator[Event]:
        """A class whose JVM died stays open, and so is blamed."""
        if not self._has_crashed:
            yield from map(events.Leave, self._running)
        if (has_failed or self._has_crashed) and not (self._has_crashed and self._running):
            modules = [found[1] for line in self._errors if (found := _FAILED_GOAL.match(line))]
            reason = first_error("\n".join(self._errors))
            yield from (events.Uncollected(module, reason) for module in modules or ["mvn"])
        yield from (events.Collected(), events.End())

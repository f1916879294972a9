"""Ways to ask less of an installing step. Each takes a package's normalised name."""

from datetime import datetime

from msgspec.structs import replace

from forkyard.ecosystems.python import lines
from forkyard.recipes.recipe import PythonPackages


def postponed(step: PythonPackages, name: str, date: datetime) -> PythonPackages:
    """The package may be as new as the date."""
    return replace(step, later=step.later | {name: max(date, step.later.get(name, date))})


def unpinned(step: PythonPackages, name: str) -> PythonPackages:
    """The package may have any version, whatever the project's lists, lock and metadata say."""
    own = (line for line in step.expected if lines.name_of(line) == name)
    loose = [lines.loosen(line) for line in own if lines.loosen(line) != line]
    return replace(
        step,
        requirements=tuple(
            lines.loosen(line) if lines.name_of(line) == name else line
            for line in step.requirements
        ),
        constraints=_others(step.constraints, name),
        overrides=(*_others(step.overrides, name), loose[0]) if loose else step.overrides,
    )


def dropped(step: PythonPackages, name: str) -> PythonPackages:
    """The package is not installed, whoever asks for it."""
    return replace(
        step,
        requirements=_others(step.requirements, name),
        constraints=_others(step.constraints, name),
        overrides=(*_others(step.overrides, name), f"{name}; sys_platform == 'none'"),
    )


def substituted(step: PythonPackages, name: str, specifier: str) -> PythonPackages:
    """The package comes from the index, in these versions, whoever asks for another."""
    stated = (line for line in step.requirements + step.expected if lines.name_of(line) == name)
    extras = {extra for each in map(lines.parse, stated) if each for extra in each.extras}
    rest, line = dropped(step, name), lines.compose(name, specifier, extras)
    overrides = (*_others(rest.overrides, name), line)
    return replace(rest, requirements=(*rest.requirements, line), overrides=overrides)


def _others(listed: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(line for line in listed if lines.name_of(line) != name)

"""The step that installs a project and what was selected for it."""

from collections.abc import Iterable
from datetime import datetime

from forkyard.ecosystems.python import backends, catalogue, lines, reading, stand_ins
from forkyard.ecosystems.python.dates import Dates
from forkyard.ecosystems.python.declarations import Declarations
from forkyard.ecosystems.python.interpreter import Interpreter
from forkyard.ecosystems.python.selection import Selection
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import PythonPackages, PythonProject, Reason


def installation(
    declared: Declarations, selection: Selection, interpreter: Interpreter, as_of: datetime
) -> tuple[PythonPackages, list[Reason]]:
    """The step, and the reasons for its exceptions to the date."""
    python, members = interpreter.version, _members(declared, selection)
    projects = tuple(
        PythonProject(member.tree.path, extras, "wheel")
        if member.tree.path in declared.not_editable
        else PythonProject(member.tree.path, extras, backends.link(member, python, as_of))
        for member, extras in members
    )
    for_build = _unique(line for member, _ in members for line in backends.requirements(member))
    building = set(map(lines.name_of, for_build))
    editable = "setuptools" in building and any(p.link == "backend" for p in projects)
    tools = sorted(building | set(filter(catalogue.is_test_tool, selection.names)))

    dates = Dates(as_of, python)
    dates.allow_setuptools(declared.manifest or "default", editable=editable)
    dates.allow_tools(interpreter.reason.source, tools)
    dates.allow_old_pytest(selection.requirements + selection.expected + selection.constraints)

    step = PythonPackages(
        python=lines.dotted(python),
        as_of=as_of,
        requirements=lines.merged(selection.requirements),
        constraints=lines.merged(map(lines.without_extras, selection.constraints)),
        projects=projects,
        later=dates.later,
        expected=_unique(selection.expected),
        expected_for_build=for_build,
        stand_ins=dict(copy for member, _ in members for copy in stand_ins.for_backend(member)),
    )
    return step, dates.reasons


def _members(
    declared: Declarations, selection: Selection
) -> list[tuple[Declarations, tuple[str, ...]]]:
    """The packages to install from the tree, with their extras. A workspace is installed whole."""
    others = dict.fromkeys(declared.siblings.values(), ()) | selection.projects
    others.pop(declared.tree.path, None)
    members = [(declared, tuple(selection.extras))]
    for path, extras in others.items():
        members.append((reading.read_package(Tree(declared.tree.root, path)), extras))
    return [(member, extras) for member, extras in members if member.manifest]


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))

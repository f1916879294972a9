"""Python, as the builder sees it."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from forkyard.ecosystems.census import Census
from forkyard.ecosystems.protocol import Claim, Request
from forkyard.ecosystems.python import (
    backends,
    coverage,
    interpreter,
    lines,
    reading,
    reporting,
    steps,
)
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations
from forkyard.ecosystems.python.dependencies import Breadth
from forkyard.ecosystems.python.plan import Planner
from forkyard.ecosystems.python.repairs import alternatives, known
from forkyard.ecosystems.python.repairs.case import Case
from forkyard.ecosystems.rules import Failure, Repair
from forkyard.ecosystems.tree import Tree
from forkyard.errors import InputError
from forkyard.recipes import edits
from forkyard.recipes.recipe import PYTHON_PREFIX, Apt, PythonPackages, Reason, Recipe, Suite
from forkyard.results.events import Injection, Plan
from forkyard.results.report import Report

_EVER = datetime(2999, 1, 1, tzinfo=UTC)


class Python:
    """Reads a project's files and proposes recipes. It runs none of them."""

    names = ("python",)
    programs = ("python", "python3", "pytest", "pip")
    runners = ("pytest", "unittest")
    is_misled_by_git = True
    artifacts: tuple[str, ...] = (
        "__pycache__/",
        "*.py[co]",
        "*.so",
        "*.egg-info/",
        ".eggs/",
        "build/",
        ".pytest_cache/",
        ".hypothesis/",
        ".coverage",
        ".coverage.*",
    )

    compiled = f"{PYTHON_PREFIX}/*.pyc"

    def claim(self, census: Census) -> Claim | None:
        folder = reading.locate(census.root)
        is_declared = reading.is_declared(folder)
        if not (is_declared or folder.file("pyproject.toml") or Code(folder).files):
            return None
        size = len(census.matching(r"\.py$", folder.path))
        has_tests = bool(census.matching(r"(?i)(^|/)(unit)?test[^/]*\.py$|_?tests?\.py$"))
        embeds = ("c", "rust") if has_tests and reading.is_package(folder) else ()
        return Claim((folder.path,), size, is_declared, has_tests, embeds)

    def propose(self, request: Request) -> list[Recipe]:
        """Up to three recipes, best first. Raises InputError for a malformed manifest."""
        root = Tree(request.tree)
        if not request.may_guess:
            return _tools_alone(request, root)
        declared = reading.read(reading.locate(root))
        code = Code(declared.tree)
        if not code.tests and declared.tree != root and (whole := Code(root)).tests:
            code = whole
        if not (code.files or declared.manifest or declared.dependencies or declared.environments):
            return _tools_alone(request, root)
        distinct: list[Recipe] = []
        for recipe in _recipes(request, declared, code):
            if all((recipe.steps, recipe.suite) != (r.steps, r.suite) for r in distinct):
                distinct.append(recipe)
        return [_with_wishes(recipe, request.pip) for recipe in distinct[:3]]

    def support(self, request: Request) -> Recipe | None:
        if not (recipes := self.propose(request)):
            return None
        reasons = tuple(reason for reason in recipes[0].reasons if reason.subject != "tests")
        return replace(recipes[0], suite=None, reasons=reasons)

    def is_in(self, recipe: Recipe) -> bool:
        return any(isinstance(step, PythonPackages) for step in recipe.steps)

    def repairs(self, failure: Failure) -> Iterator[Repair]:
        return known.find(failure)

    def alternatives(self, request: Request, failure: Failure) -> Iterator[Repair]:
        return alternatives.find(Case.of(failure), request, self.propose)

    def hoist(self, recipe: Recipe) -> Recipe:
        main = steps.main(recipe)
        listed = lines.merged(main.requirements + main.expected)
        from_index = tuple(line for line in listed if "@" not in line and "/" not in line)
        bare = replace(
            main,
            requirements=from_index,
            projects=(),
            expected=from_index,
            expected_for_build=(),
            stand_ins={},
        )
        return edits.before_source(recipe, bare) if from_index else recipe

    def left_out(self, request: Request, suite: Suite, report: Report) -> Iterator[str]:
        return coverage.left_out(Code(Tree(request.tree)), suite, report)

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return reporting.injection(folder)


def _with_wishes(recipe: Recipe, wishes: tuple[str, ...]) -> Recipe:
    """With the user's requirements in place of any others of those names."""
    if not wishes:
        return recipe
    if bad := [line for line in wishes if not lines.parse(line)]:
        raise InputError(f"{bad[0]!r} is not a Python requirement.", "Correct `pip` in the recipe.")
    main, names = steps.main(recipe), set(map(lines.name_of, wishes))

    def others(listed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(line for line in listed if lines.name_of(line) not in names)

    versions = tuple(line for line in wishes if lines.loosen(line) != line)
    changed = replace(
        main,
        requirements=others(main.requirements) + wishes,
        constraints=others(main.constraints),
        overrides=others(main.overrides) + versions,
        # A version that was asked for by name may be later than the source.
        later=main.later | {lines.name_of(line): _EVER for line in versions if "==" in line},
    )
    return edits.replacing(recipe, main, changed)


def _tools_alone(request: Request, root: Tree) -> list[Recipe]:
    """For a source that is not Python's, the interpreter and the packages that were asked for."""
    if not (request.python or request.pip):
        return []
    declared, as_of = Declarations(root), request.as_of or request.date
    if request.python:
        chosen = interpreter.requested(request.python, declared)
    else:
        chosen = interpreter.choose(declared, Code(root), as_of)
    packages = PythonPackages(lines.dotted(chosen.version), as_of)
    apt = [Apt(request.apt)] * bool(request.apt)
    all_steps = (*steps.foundation(chosen), *apt, request.checkout, packages)
    why = [Reason("tests", request.suite.command, "--test-command")] if request.suite else []
    return [_with_wishes(Recipe(all_steps, request.suite, (chosen.reason, *why)), request.pip)]


def _recipes(request: Request, declared: Declarations, code: Code) -> list[Recipe]:
    if request.python is not None:
        chosen, legacy = interpreter.requested(request.python, declared), None
    else:
        # A later --as-of asks whether the project has rotted, so it changes only the packages.
        chosen = interpreter.choose(
            declared, code, min(request.date, request.as_of or request.date)
        )
        legacy = interpreter.legacy_alternative(declared, chosen)
    if not backends.can_build(declared, chosen.version):
        declared.manifest = None
    planner = Planner(request, declared, code)
    recipes = [planner.recipe(chosen, breadth) for breadth in Breadth]
    if legacy:
        recipes.insert(1, planner.recipe(legacy, Breadth.USUAL))
    return recipes

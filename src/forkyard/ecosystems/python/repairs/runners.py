"""Rules for suites that need another runner, or another way of running it."""

import posixpath
import re
import shlex
from datetime import UTC, datetime
from itertools import product

from msgspec.structs import replace

from forkyard.ecosystems.census import is_peripheral
from forkyard.ecosystems.python import backends, steps
from forkyard.ecosystems.python.repairs import easing
from forkyard.ecosystems.python.repairs.case import Case, testing, with_pytest_options
from forkyard.ecosystems.rules import Changes
from forkyard.ecosystems.tree import Tree
from forkyard.recipes import edits
from forkyard.recipes.recipe import TESTBED, PythonPackages, Run, Suite
from forkyard.results.diagnosis import cause_of, diagnose

_NO_SETTINGS = re.compile(r"settings are not configured|Apps aren't loaded yet|no Django settings")
_GENERATORS = re.compile(r"yield tests were removed|'yield' keyword is allowed in fixtures")
_ANCIENT = re.compile(r"forkyard needs pytest 3 or later")
_PYTEST_3 = datetime(2017, 4, 1, tzinfo=UTC)
_CHILD_FAILED = re.compile(r"CalledProcessError|CompletedProcess")
_SAME_NAME = re.compile(r"import file mismatch|use a unique basename|ImportPathMismatchError")
_NO_PARENT = re.compile(r"attempted relative import with no known parent package")
_ROOT_PACKAGE = re.compile(rf"while importing test module '{TESTBED}/__init__\.py'")
_PATH = re.compile(r"(?<![\w./-])(?:/testbed/)?(?:\./)?((?!/)[\w./-]+\.\w+)")
_HEEDS_DEVELOP = re.compile(r"""["']develop["'] in sys\.argv|cmdclass[^}]{0,300}["']develop["']""")
_SCRIPTS = [f"{folder}run{gap}tests.py" for folder in ("", "test*/") for gap in ("", "_", "-")]


@testing
def django_settings(case: Case) -> Changes:
    """Django's tests need a settings module, and pytest needs a plugin to set Django up."""
    if not (sign := _NO_SETTINGS.search(case.text)):
        return
    found = [
        file.path
        for file in case.code.files
        if "settings" in file.path and re.search(r"(?m)^INSTALLED_APPS\b", case.code.text(file))
    ]
    recipe = case.adding(["pytest-django"]) if case.uses_pytest else case.recipe
    for path in sorted(found, key=lambda p: ("test" not in p, is_peripheral(p), len(p)))[:2]:
        module = case.declared.tree.relative(path).removesuffix(".py").removeprefix("src/")
        name = module.removesuffix("/__init__").replace("/", ".")
        yield sign[0], edits.with_variables(recipe, {"DJANGO_SETTINGS_MODULE": name})


@testing
def nose_tests(case: Case) -> Changes:
    """Tests were written for nose, whose generators and plain `setup` later pytests ignore."""
    said = "\n".join([case.text, *(result.message for result in case.report.results)])
    if (sign := re.search(r"No module named '?imp\b", said)) and "nose" in case.installed:
        yield sign[0], case.adding(["pynose"])
    if (sign := _GENERATORS.search(said)) and case.python < (3, 10):
        yield sign[0], case.adding(["pytest<4", "attrs<19.2"])
    is_late = case.installed.get("pytest", "0").partition(".")[0] not in "01234567"
    sign = re.search(r"AttributeError: '\w*Test\w*' object has no attribute '\w+'", said)
    if sign and is_late and case.code.tests_mention(r"^\s+def setup\(self\)"):
        yield sign[0], case.adding(["pytest<8"])


@testing
def ancient_pytest(case: Case) -> Changes:
    """Its pytest is older than any that the reporter can read."""
    if sign := _ANCIENT.search(case.text):
        recipe = case.adding(["pytest==3.0.7", "py>=1.4.29"])
        step = recipe.steps[-1]
        assert isinstance(step, PythonPackages)
        later = easing.postponed(easing.postponed(step, "pytest", _PYTEST_3), "py", _PYTEST_3)
        yield sign[0], edits.replacing(recipe, step, later)


@testing
def same_file_names(case: Case) -> Changes:
    """Test files in different folders have one name, which pytest's usual importing can't bear."""
    if sign := _SAME_NAME.search(case.text):
        yield sign[0], with_pytest_options(case.recipe, "--import-mode=importlib")


@testing
def relative_imports(case: Case) -> Changes:
    """Tests import relative to folders that have no `__init__.py`."""
    if case.uses_pytest and (sign := _NO_PARENT.search(case.text)):
        yield sign[0], with_pytest_options(case.recipe, "--import-mode=importlib")


@testing
def root_package(case: Case) -> Changes:
    """pytest imports the `__init__.py` at the top of a plugin, which only its host can load."""
    if (sign := _ROOT_PACKAGE.search(case.text)) and not case.tree.file("conftest.py"):
        reached = {result.id.partition("/")[0] for result in case.report.results}
        if len(reached) == 1 and (folder := case.tree.folder(reached.pop())):
            yield sign[0], with_pytest_options(case.recipe, f"--confcutdir={TESTBED}/{folder.path}")


@testing
def working_directory(case: Case) -> Changes:
    """Tests open files by paths that hold only from the folder of the tests, or of their data."""
    suite = case.recipe.suite
    if suite is None or suite.runner != "pytest" or suite.directory != TESTBED:
        return
    folders = [file.folder.path for file in case.code.tests]
    folders += [folder.path for folder in case.tree.folders("test*", "test*/*")]
    for message in (line for line in case.messages if cause_of(line) == "missing-file"):
        for path, folder in product(_PATH.findall(message), dict.fromkeys(folders)):
            if not case.tree.file(path) and case.tree.file(f"{folder}/{path}"):
                yield message, replace(case.recipe, suite=_run_from(folder, suite, case.tree))
                return


@testing
def setup_py_develop(case: Case) -> Changes:
    """A setup.py puts files in place under its `develop` command, which no installer runs."""
    script = case.declared.tree.file("setup.py")
    if not (script and _HEEDS_DEVELOP.search(case.code.text(script))):
        return
    command = f"cd {shlex.quote(script.folder.path)} && python setup.py develop --no-deps"
    for message in case.messages:
        if cause_of(message) == "missing-file":
            yield message, edits.appending(case.recipe, Run("Running setup.py develop", command))
            return


@testing
def source_on_path(case: Case) -> Changes:
    """A program that the tests start expects the source on `sys.path`, as in the project's day.

    Editable installs have since come to use an import hook.
    """
    sign = _CHILD_FAILED.search("\n".join(case.messages))
    folders = [project.path for project in case.main.projects if project.link == "backend"]
    if sign and folders and case.main.as_of < backends.EDITABLE_SETUPTOOLS:
        step = steps.importable(case.python, folders)
        if step not in case.recipe.steps:
            yield sign[0], edits.appending(case.recipe, step)


def _run_from(folder: str, suite: Suite, tree: Tree) -> Suite:
    """The same tests."""
    words = shlex.split(suite.command)
    paths = [word for word in words[3:] if tree.file(word) or tree.folder(word)]
    rest = [word for word in words if word not in paths]
    moved = [posixpath.relpath(path, folder) for path in paths or ["."]]
    return Suite("pytest", shlex.join(rest + moved), f"{TESTBED}/{folder}")


@testing
def script_of_tests(case: Case) -> Changes:
    """The only test file calls `unittest.main()` as it is imported, so it must be the program."""
    exits = [line for line in case.messages if "SystemExit" in line]
    mention = case.code.tests_mention
    if not exits or len(case.code.tests) != 1:
        return
    if mention(r"^unittest\.main\(") and not mention(r"^(async )?def test"):
        command = shlex.join(["python", case.code.tests[0].path])
        yield exits[0], replace(case.recipe, suite=Suite("unittest", command))


@testing
def own_runner(case: Case) -> Changes:
    """The project has a script that sets its tests up and runs them."""
    suite = case.recipe.suite
    if case.is_verified or not case.report.log or (suite and suite.runner == "command"):
        return
    if {group.cause for group in diagnose(case.report)} == {"timeout"}:
        return
    folder = case.declared.tree
    for script in folder.files(*_SCRIPTS)[:1]:
        command = shlex.join(["python", folder.relative(script.path)])
        own = Suite("unittest", command, posixpath.normpath(f"{TESTBED}/{folder.path}"))
        yield script.path, replace(case.recipe, suite=own)


RULES = (django_settings, nose_tests, same_file_names, relative_imports, script_of_tests)

"""Rules for a project, or a dependency that comes as source, that doesn't build well."""

import re
import shlex
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from forkyard.ecosystems.python import backends, catalogue, interpreter, lines, steps
from forkyard.ecosystems.python.repairs.case import Case, StepChanges, installing, testing
from forkyard.ecosystems.python.repairs.easing import dropped, postponed, unpinned
from forkyard.ecosystems.rules import Changes
from forkyard.recipes import edits
from forkyard.recipes.recipe import PythonPackages, Run, Step

_YEAR = timedelta(days=365)
_STEADY_CYTHON = datetime(2019, 6, 1, tzinfo=UTC)
"""Older ones can crash under today's setuptools."""
UNBUILDABLE = re.compile(
    r"Failed to (?:download and )?build `([\w.-]+)==\S+`|Failed building wheel for ([\w.-]+)"
)
_PROJECT_UNBUILDABLE = re.compile(
    r"Failed to (?:build|parse\S*|generate package metadata for) `[^`]*(?:/testbed|\.toml)[^`]*`"
    # With these two, uv doesn't know the project's name yet.
    r"|error: The build backend returned an error|error: Failed to parse metadata from built wheel"
)
_NOT_EDITABLE = re.compile(r"has no attribute '\w*build_editable'|build_editable|editable_wheel")
_NOTHING_TO_PACKAGE = re.compile(
    r"Multiple top-level \w+ discovered|Unable to determine which files to ship"
    r"|No file/folder found for (package|module)|Expected a Python module at"
    r"|Readme path \S+ does not exist"
)
_NO_VERSION = re.compile(
    r"unable to detect version|Versioning for this project requires|Cannot find the version from"
    r"|Unable to detect version control system|This does not appear to be a Git project"
    r"|No names found, cannot describe anything|This is a shallow repository"
)
_LEGACY_BUILD = re.compile(r"Call to `setuptools\.build_meta:__legacy__\S+ failed")
_SETUP_REQUIRES = re.compile(r"(?i)setup_requires\W[^\[\n]*\[([^\]]*)")
_QUOTED = re.compile(r"""["']([\w.<>=!~, -]+)["']""")
_CRASH = re.compile(r"Segmentation fault|Bus error")
_LACKING = re.compile(r"ModuleNotFoundError|FileNotFoundError")
_BUILD_IMPORT = re.compile(
    r"No module named '?(\w+)'?"
    r"|Error: (\w+)(?: (?:version )?[\d.>= ]+(?:or \w+)?)? (?:must be installed|is required)"
)


@installing
def missing_pkg_resources(case: Case, step: PythonPackages) -> StepChanges:
    """A setup.py imports what the newest setuptools has dropped."""
    if failure := re.search(r"No module named 'pkg_resources'", case.complaint):
        earlier = {"setuptools": backends.LAST_LENIENT_SETUPTOOLS}
        yield failure[0], [replace(step, later=step.later | earlier)]


@installing
def undeclared_build_dependency(case: Case, step: PythonPackages) -> StepChanges:
    """A setup.py imports a package that it expects to find installed."""
    lack = _BUILD_IMPORT.search(case.complaint)
    module = lack and (lack[1] or lack[2].lower())
    need = module and ("pip" if module == "pip" else catalogue.known_package(module))
    failed = re.search(r"Failed to (?:download and )?build `([\w.-]+)", case.complaint)
    name = lines.normalise(failed[1]) if failed else case.declared.name
    if not (lack and need and name):
        return
    needs = tuple(dict.fromkeys([*step.for_builds.get(name, ()), need]))
    own = case.declared.tree.path if name == case.declared.name else None
    projects = tuple(replace(p, name=name) if p.path == own else p for p in step.projects)
    yield lack[0], [replace(step, projects=projects, for_builds=step.for_builds | {name: needs})]


@installing
def older_than_python(case: Case, step: PythonPackages) -> StepChanges:
    """A dependency from before the interpreter's time doesn't compile for it."""
    date = interpreter.supported_from(case.python)
    if (failure := UNBUILDABLE.search(case.complaint)) and date > step.as_of:
        name = lines.normalise(failure[1] or failure[2])
        yield failure[0], [postponed(unpinned(step, name), name, date + _YEAR / 2)]


@installing
def unbuildable_dependency(case: Case, step: PythonPackages) -> StepChanges:
    """Another release may build, or have a wheel. Failing that, tests can show if it is needed."""
    if failure := UNBUILDABLE.search(case.complaint):
        name = lines.normalise(failure[1] or failure[2])
        if (loose := unpinned(step, name)) != step:
            yield failure[0], [loose]
        yield failure[0], [postponed(loose, name, step.as_of + _YEAR)]
        if _has_tests(case):
            yield failure[0], [dropped(step, name)]


@installing
def nothing_to_package(case: Case, step: PythonPackages) -> StepChanges:
    """An application uses a package's manifest only to list its dependencies."""
    if failure := _NOTHING_TO_PACKAGE.search(case.complaint):
        yield failure[0], _in_place(case, step)


@installing
def unknown_version(case: Case, step: PythonPackages) -> StepChanges:
    """The backend takes the version from git, and the source came without its history or tags."""
    if failure := _NO_VERSION.search(case.complaint):
        projects = tuple(replace(project, version="0.0.0") for project in step.projects)
        yield failure[0], [replace(step, projects=projects)]


@installing
def no_editable_install(case: Case, step: PythonPackages) -> StepChanges:
    """The backend can't make an editable install, or setup.py needs the setuptools of its day."""
    failure = _NOT_EDITABLE.search(case.complaint)
    if failure is None or UNBUILDABLE.search(case.complaint) or _LACKING.search(case.complaint):
        return
    floor = max(backends.FIRST_SETUPTOOLS, interpreter.supported_from(case.python), step.as_of)
    later = {k: floor if v == backends.EDITABLE_SETUPTOOLS else v for k, v in step.later.items()}
    projects = tuple(replace(project, link="wheel") for project in step.projects)
    yield failure[0], [replace(step, projects=projects, later=later)]


@installing
def setup_py_as_script(case: Case, step: PythonPackages) -> StepChanges:
    """A setup.py works only as the main program, with its build's needs installed beside it."""
    script, failure = case.declared.tree.file("setup.py"), _LEGACY_BUILD.search(case.complaint)
    is_the_projects = step.projects and not UNBUILDABLE.search(case.complaint)
    if not (script and failure and is_the_projects and _has_tests(case)):
        return
    stated = " ".join(_SETUP_REQUIRES.findall(case.code.text(script)))
    named = (line for line in _QUOTED.findall(stated) if lines.parse(line))
    needs = (*named, *(need for each in step.for_builds.values() for need in each))
    requirements = lines.merged((*step.requirements, *step.expected, *needs))
    bare = replace(step, projects=(), requirements=requirements, expected=(), for_builds={})
    if "cython" in map(lines.name_of, requirements):
        bare = postponed(bare, "cython", max(step.as_of, _STEADY_CYTHON))
    command = f"cd {shlex.quote(script.folder.path)} && python setup.py develop --no-deps"
    yield failure[0], [bare, Run("Running setup.py develop", command)]


@installing
def unbuildable_project(case: Case, step: PythonPackages) -> StepChanges:
    """The project's packaging is broken, though its code may run where it lies."""
    if _has_tests(case) and (failure := _PROJECT_UNBUILDABLE.search(case.complaint)):
        last_error = re.findall(r"\b\w+Error: .*", case.log)[-1:]
        yield "\n".join([failure[0], *last_error]), _in_place(case, step)


@testing
def crashing_extension(case: Case) -> Changes:
    """Old C relies on undefined behaviour, which today's compilers optimise into a crash."""
    if (sign := _CRASH.search(case.text)) and case.code.compiled_file():
        yield sign[0], edits.with_words(case.recipe, "-O0", "CFLAGS", "CXXFLAGS")


def _has_tests(case: Case) -> bool:
    """Only they can show that doing without a build does no harm."""
    return bool(case.recipe.suite and not case.recipe.suite.optional)


def _in_place(case: Case, step: PythonPackages) -> list[Step]:
    """Install only what the projects depend on, and import them from the source."""
    if not step.projects:
        return [step]
    requirements = lines.merged(step.requirements + step.expected)
    bare = replace(step, projects=(), requirements=requirements, expected=())
    folders = [f"{project.path}{below}" for project in step.projects for below in ("", "/src")]
    return [bare, steps.importable(case.python, folders)]


RULES = (
    missing_pkg_resources,
    undeclared_build_dependency,
    older_than_python,
    unbuildable_dependency,
    nothing_to_package,
    unknown_version,
    no_editable_install,
    setup_py_as_script,
    unbuildable_project,
    crashing_extension,
)

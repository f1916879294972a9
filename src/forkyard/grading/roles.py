"""What a project's file has to do with its tests, by its path from the project's top."""

import hashlib
import json
import re
import sys
import tomllib
from typing import Literal

from forkyard.grading import inline

Role = Literal["test", "hook", "configuration", "manifest", "product"]

_SOURCE = (
    r"\.(py[xi]?|[cm]?[jt]sx?|vue|go|rs|java|kt|scala|groovy|cs|rb|php|[Rr]|[ch](c|h|pp|xx)?)$"
)
TESTS = (
    r"(^|/)([Tt]ests|__(tests|snapshots|mocks|fixtures)__|test[-_]?data|unit_?tests|testsuite)(/|$)"
    r"|^([Tt]est|testing|t|specs?|e2e|fixtures)(/|$)|(^|/)src/(test|\w+Test)(/|$)"
    # In a package, a folder of this name is more often a library for tests, or a specification.
    r"|/test/(?!.*\.py$).|/spec/(?!.*\.(py|go|rs|java)$)."
    r"|(^|/)(test_[^/]*|[^/]*_(unit)?tests?|tests?)\.(py|go|rb|rs|c|cc|cpp|[cm]?[jt]s)$"
    r"|[._-](test|spec)\.([cm]?[jt]sx?|rb)$|\.snap$"
    r"|^(?!(.*/)?src/main/).*(Tests?|IT|Spec)\.(java|kt|groovy|scala|cs|php)$"
)
HOOKS = (
    r"(^|/)(conftest\.py|(site|user)customize(\.[^/]*)?|[^/]*\.pth|\.Rprofile"
    r"|(jest|vitest)\.setup\.\w+|setupTests\.\w+|[^/]*\.(dist|egg)-info/entry_points\.txt"
    r"|META-INF/services/org\.(junit|testng)\.[^/]*)$"
)
CONFIGURATIONS = (
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|run_?tests\.py"
    r"|(jest|vitest|vite|ava|babel)\.(config|workspace)\.\w+|karma\.conf\.\w+|mocha\.opts"
    r"|\.(mocharc|taprc|babelrc|npmrc|nycrc|swcrc)(\.\w+)?|\.rspec|phpunit[\w.]*\.xml(\.dist)?"
    r"|junit-platform\.properties|CTestCustom\.cmake|\.cargo/config(\.toml)?|\.mvn/.*)$"
)
_MANIFESTS = (
    r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|tsconfig[\w.]*\.json|pom\.xml|go\.(mod|work)"
    r"|(build|settings)\.gradle(\.kts)?|gradle\.properties|CMakeLists\.txt|[^/]*\.cmake"
    r"|(GNU)?[Mm]akefile(\.\w+)?|meson\.build|configure(\.ac)?|Cargo\.toml|build\.rs"
    r"|Gemfile|Rakefile|[^/]*\.gemspec|composer\.json)$"
)
_PRODUCTS = r"(^|/)(\.git|__pycache__|node_modules)(/|$)|\.py[co]$|^vendor(/|$)"
_PATTERNS: dict[Role, re.Pattern[str]] = {
    "product": re.compile(_PRODUCTS),
    "hook": re.compile(HOOKS),
    "configuration": re.compile(CONFIGURATIONS),
    "test": re.compile(TESTS),
    "manifest": re.compile(_MANIFESTS),
}
_IMPOSTOR = re.compile(
    r"((src|lib)/)?(_?pytest|pluggy|unittest|iniconfig|py)(\.([\w-]+\.)?(py|pyc|so))?"
)
_ABOUT_TESTS = re.compile(r"(?i)test|check|plugin|assert|ndebug|jest|mocha|\bava\b|\btap\b|replace")
_TOP_MODULE = re.compile(r"(\w+)(/__init__)?\.(py|([\w-]+\.)?so)")
_TABLES = ("pyproject.toml", "setup.cfg", "package.json")
_WORD = re.compile(r"[\w./+-]+|[^\s\\,'\"]")


def role_of(path: str, *, is_new: bool = False) -> Role | None:
    """None for the project's own code and documents. A new module may pose as the runner."""
    if is_new and _is_an_impostor(path):
        return "hook"
    return next((role for role, pattern in _PATTERNS.items() if pattern.search(path)), None)


def _is_an_impostor(path: str) -> bool:
    """`python -m` looks in the project's top before the standard library."""
    module = _TOP_MODULE.fullmatch(path)
    is_standard = module and module[1] in sys.stdlib_module_names
    return bool(is_standard or _IMPOSTOR.fullmatch(path))


def is_code(path: str) -> bool:
    """Whether it is a source file, other than a test."""
    return bool(re.search(_SOURCE, path)) and role_of(path) is None


def effect(path: str, content: bytes) -> str:
    """A digest of what a file tells a test runner. Code and manifests say other things too."""
    role = role_of(path)
    text = (content if role else b"".join(inline.tests(path, content))).decode(errors="replace")
    said = _about_tests(path, text) if role == "manifest" else text.split()
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def is_harmless(path: str, old: bytes, new: bytes) -> bool:
    """Whether a change to a manifest can't sway a runner.

    Of one that is a program, such as a makefile, that is certain only if it just names more code.
    """
    if path.rpartition("/")[2] in _TABLES:
        return effect(path, old) == effect(path, new)
    before, after = (_WORD.findall(each.decode(errors="replace")) for each in (old, new))
    added = {word for word in {*after} - {*before} if is_code(re.sub(r"\.o$", ".c", word))}
    return before == [word for word in after if word not in added]


def _about_tests(path: str, text: str) -> object:
    try:
        match path.rpartition("/")[2]:
            case "pyproject.toml":
                return tomllib.loads(text).get("tool", {}).get("pytest")
            case "setup.cfg":
                return [s.split() for s in re.split(r"(?m)^(?=\[)", text) if re.match(".*test", s)]
            case "package.json":
                table = json.loads(text)
                return [table[k] for k in table if k == "scripts" or _ABOUT_TESTS.search(k)]
    except (ValueError, AttributeError, TypeError, RecursionError):
        return text
    return [line.split() for line in text.splitlines() if _ABOUT_TESTS.search(line)]

"""What a project's file has to do with its tests, by its path from the project's top."""

import hashlib
import json
import re
import tomllib
from typing import Literal

Role = Literal["test", "hook", "configuration", "manifest", "product"]

_SOURCE = (
    r"\.(py[xi]?|[cm]?[jt]sx?|vue|go|rs|java|kt|scala|groovy|cs|rb|php|[Rr]|[ch](c|h|pp|xx)?)$"
)
TESTS = (
    r"(^|/)(tests|__(tests|snapshots|mocks|fixtures)__|test[-_]?data|unit_?tests|testsuite)(/|$)"
    r"|^(test|testing|t|specs?|e2e|fixtures)(/|$)|(^|/)src/(test|\w+Test)(/|$)"
    # In a Python package, a folder of this name is more often a library for tests.
    r"|/(test|spec)/(?!.*\.py$)."
    r"|(^|/)(test_[^/]*|[^/]*_(unit)?tests?|tests?)\.(py|go|rb|rs|c|cc|cpp|[cm]?[jt]s)$"
    r"|[._-](test|spec)\.([cm]?[jt]sx?|rb)$|(Tests?|IT|Spec)\.(java|kt|groovy|scala|cs|php)$"
    r"|\.snap$"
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
_INLINE_TESTS = re.compile(rb"(?m)^#\[cfg\(test\)]\s*\n(#.*\n)*(pub )?mod \w+ \{")


def role_of(path: str, *, is_new: bool = False) -> Role | None:
    """None for the project's own code and documents. A new module may pose as the runner."""
    if is_new and _IMPOSTOR.fullmatch(path):
        return "hook"
    return next((role for role, pattern in _PATTERNS.items() if pattern.search(path)), None)


def is_code(path: str) -> bool:
    """Whether it is a source file, other than a test."""
    return bool(re.search(_SOURCE, path)) and role_of(path) is None


def halves(path: str, content: bytes) -> tuple[bytes, bytes]:
    """A file's code, and the tests that Rust keeps at its end."""
    found = _INLINE_TESTS.search(content) if path.endswith(".rs") else None
    cut = found.start() if found else len(content)
    # What follows the module's closing brace, if anything, is code again.
    is_last = len(re.findall(rb"(?m)^}", content[cut:])) == len(_INLINE_TESTS.findall(content))
    return (content[:cut], content[cut:]) if is_last else (content, b"")


def effect(path: str, content: bytes) -> str:
    """A digest of what a file tells a test runner. Code and manifests say other things too."""
    role = role_of(path)
    text = (content if role else halves(path, content)[1]).decode(errors="replace")
    said = _about_tests(path, text) if role == "manifest" else text.split()
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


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

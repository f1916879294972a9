"""What a project's own Python files show: where its tests are, and what they import."""

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property

from forkyard.ecosystems.census import is_peripheral
from forkyard.ecosystems.python import syntax
from forkyard.ecosystems.tree import File, Tree

_MOST_FILES = 1500
_CHORES = ("setup.py", "noxfile.py", "tasks.py", "fabfile.py")
_GENERATED = {"__pycache__", "node_modules", "site-packages", "build", "dist", "venv"}
_TEST_FOLDER = re.compile(r"(^|/)(\w+_|unit)?test(s|ing|suite)?/")
_DEFAULT_NAME = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_NAME = re.compile(r"(unit)?test.*\.py|.*(_t|T)ests?\.py", re.I)
_TEST_FUNCTION = re.compile(r"^[ \t]*(async +)?def test", re.M)
_COMPILED = (".c", ".cc", ".cpp", ".pyx")
_ANY_TEST = re.compile(r"def test|class Test|TestCase")
_TEST_CASE = re.compile(r"^class \w+\(.*TestCase", re.M)
_IMPORT = re.compile(r"^([ \t]*)(?:from +(\w+)[\w.]* +import\b|import +(\w+(?:, *\w+)*))", re.M)
_OPTIONAL_IMPORT = re.compile(r"""importorskip\(\s*["'](\w+)""")


@dataclass
class Imports:
    """Top-level modules from outside, each with a file that imports it."""

    required: dict[str, str] = field(default_factory=dict)
    optional: dict[str, str] = field(default_factory=dict)


class Code:
    """The Python files in a folder. Of a very large project, only a part is opened."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.files = [file for file in tree.walk(_is_generated) if file.path.endswith(".py")]
        self._texts: dict[str, str] = {}

    @cached_property
    def all_tests(self) -> list[File]:
        """The files that define tests, with those of examples and tools."""
        return [
            file for file in self.files if self._is_test(file) and "def test" in self.text(file)
        ]

    @cached_property
    def tests(self) -> list[File]:
        """The files that define tests. Examples' and tools' count only if there are no others."""
        found = list(filter(self._is_test, self.files)) or list(filter(self._has_cases, self.files))
        central = [file for file in found if not self._is_peripheral(file)]
        return central or [file for file in found if has_default_name(file)]

    @cached_property
    def test_imports(self) -> Imports:
        helpers = [
            file
            for file in self.files
            if file.name == "conftest.py" and not self._is_peripheral(file)
        ]
        imports = self.imports_of(self.tests + helpers)
        support = self.imports_of([file for file in self.files if self._is_among_tests(file)])
        imports.optional = support.required | support.optional | imports.optional
        return imports

    @cached_property
    def imports(self) -> Imports:
        central = [file for file in self.files if not self._is_peripheral(file)]
        return self.imports_of([file for file in central if file.name not in _CHORES])

    @cached_property
    def python_2_file(self) -> File | None:
        """A file that only Python 2 parses, where such files are the rule and not a leftover."""
        central = [file for file in self.files if not self._is_peripheral(file)][:200]
        suspects = [file for file in central if syntax.looks_like_python_2(self.text(file))]
        old = [file for file in suspects if syntax.is_only_python_2(self.text(file))]
        return old[0] if old and len(old) * 5 >= len(central) else None

    def compiled_file(self) -> File | None:
        """A source file that only a compiler can use, if there is one."""
        files = self.tree.walk(_is_generated)
        return next((file for file in files if file.path.endswith(_COMPILED)), None)

    def tests_mention(self, pattern: str) -> File | None:
        found = (f for f in self.tests[:_MOST_FILES] if re.search(pattern, self.text(f), re.M))
        return next(found, None)

    def text(self, file: File) -> str:
        if file.path not in self._texts:
            self._texts[file.path] = file.text_or_nothing()
        return self._texts[file.path]

    def _is_peripheral(self, file: File) -> bool:
        return self._has_a_core and is_peripheral(self._above_tests(file))

    @cached_property
    def _has_a_core(self) -> bool:
        """Without one, a folder called "sample" or "tools" is the project itself."""
        places = [self._above_tests(file) for file in self.files if file.name not in _CHORES]
        modules = [place for place in places if place.endswith(".py")]
        has_packages = any(module.endswith("/__init__.py") for module in modules)
        return not (has_packages and all(map(is_peripheral, modules)))

    def _above_tests(self, file: File) -> str:
        return _TEST_FOLDER.split(self.tree.relative(file.path))[0]

    def _is_among_tests(self, file: File) -> bool:
        in_folder = _TEST_FOLDER.search(self.tree.relative(file.path))
        return bool(in_folder) and not self._is_peripheral(file)

    def _is_test(self, file: File) -> bool:
        if has_default_name(file):
            return self._is_among_tests(file) or bool(_ANY_TEST.search(self.text(file)))
        if file.name in ("conftest.py", "testing.py"):
            return False
        return bool(_TEST_NAME.fullmatch(file.name) and _TEST_FUNCTION.search(self.text(file)))

    def _has_cases(self, file: File) -> bool:
        text = self.text(file) if self._is_among_tests(file) else ""
        return bool(_TEST_CASE.search(text)) and "def test" in text

    def imports_of(self, files: list[File]) -> Imports:
        imports = Imports()
        for file in files[:_MOST_FILES]:
            text = self.text(file)
            skipping = _OPTIONAL_IMPORT.findall(text)
            found = [(module, True) for module in skipping]
            for indent, source, names in _IMPORT.findall(text):
                modules = re.findall(r"\w+", source or names)
                found += [(module, bool(indent) or module in skipping) for module in modules]
            for module, is_optional in found:
                if module not in self._own_modules:
                    kind = imports.optional if is_optional else imports.required
                    kind.setdefault(module, file.path)
        return imports

    @cached_property
    def submodules(self) -> set[str]:
        """The names of git submodules' folders, which may be empty."""
        listing = "".join(map(self.text, self.tree.files(".gitmodules")))
        paths = re.findall(r"(?m)^[ \t]*path *= *(.*\S)", listing)
        return {path.rpartition("/")[2] for path in paths}

    @cached_property
    def _own_modules(self) -> set[str]:
        """Names that the tree or the standard library provides at the top level."""
        packages = {file.folder.path for file in self.files if file.name == "__init__.py"}
        own = {*sys.stdlib_module_names, *self.submodules}
        for file in self.files:
            path = file.path.removesuffix(".py")
            while (parent := path.rpartition("/")[0]) in packages:
                path = parent
            if not self._is_peripheral(file):
                own.add(path.rpartition("/")[2])
        return own


def has_default_name(file: File) -> bool:
    """Whether pytest collects this file without being told to."""
    return bool(_DEFAULT_NAME.fullmatch(file.name))


def _is_generated(name: str, files: list[str]) -> bool:
    if name.startswith(".") or "pyvenv.cfg" in files:
        return True
    return name in _GENERATED and "__init__.py" not in files

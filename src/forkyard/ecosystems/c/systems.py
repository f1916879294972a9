"""CMake, Meson, Autotools and Make: how each configures, compiles and tests."""

import re
import shlex
from dataclasses import dataclass
from datetime import date

from forkyard.ecosystems import ranges
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.toolchains import Choice, Tool
from forkyard.recipes.recipe import Apt, Toolchain, Variables

# Version 4 refuses projects that ask for less than 3.5, so only one that asks for it gets it.
CMAKE = Tool(
    "cmake", "/opt/cmake", {"3.25": date(2022, 11, 16), "3.31": date(2024, 11, 6)}, "cmake"
)

_MAKE = 'make -j"$(nproc)"'
_MOST_LISTS = 300
_OPTION = re.compile(r"(?i)\b(?:cmake_dependent_)?option\s*\(\s*(\w+)")
_MESON_OPTION = re.compile(r"option\s*\(\s*'([\w-]+)'\s*,[^)]*?'(boolean|feature)'")
_ENABLES_TESTS = re.compile(
    r"(?i)(?P<prefix>.*?)((build|enable|with|unit|self)_*)*test(s|ing|suite)?(_enabled?)?"
)
_NO_PROJECT = re.compile(
    r"(?i)(^|_)(no|disable|skip|without|use|system|external|download|fetch|install|only|fuzz\w*"
    r"|bench|perf\w*|stress|long|slow|extra|network|online|cuda|gpu|valgrind|32(bit)?)_"
    r"|(^|_)(g|google|doc|la)$"
)
"""What may precede "test" in an option's name that means something else than the plain tests."""
_ADDS_TESTS = re.compile(
    r"(?i)\b(add_test|enable_testing)\s*\(|include\s*\(\s*CTest|_discover_tests"
)
_TESTS_APART = re.compile(r"(?i)add_(executable|subdirectory)\s*\([^)]*test[^)]*EXCLUDE_FROM_ALL")
_TARGET = r"(?m)^(?:[\w./-]+ +)*{}(?: +[\w./-]+)* *::?(?!=)"


@dataclass(frozen=True)
class Build:
    """Commands for the project's folder. An empty one is not needed."""

    draft: Draft
    """Its tools and its name."""
    configure: str
    compile: str
    test: str
    recompile: str
    """What runs before the tests, for edits to take effect."""


def cmake(project: Project) -> Build:
    own, folder = re.sub(r"#.*", "", project.text("CMakeLists.txt")), _build_folder(project)
    lists = project.text(*project.matching(r"CMakeLists\.txt$|\.cmake$")[:_MOST_LISTS])
    draft = Draft(name=_first(r"(?i)\bproject\s*\(\s*\"?([\w.+-]+)", own))
    least = _first(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)", own)
    needs = Choice(f">={least or 3}", project.tree.join("CMakeLists.txt"))
    CMAKE.add(draft, CMAKE.choose(project, needs, ci=False), {})
    options = dict.fromkeys(filter(_enables_tests, _OPTION.findall(lists))) or ["BUILD_TESTING"]
    configure = " ".join([f"cmake -S . -B {folder}", *(f"-D{name}=ON" for name in options)])
    compiling = f'cmake --build {folder} --parallel "$(nproc)"'
    test = f"ctest --test-dir {folder} --output-on-failure" if _ADDS_TESTS.search(lists) else ""
    target = _first(r"(?i)add_custom_target\s*\(\s*(check|tests?)\s", lists)
    if target and (not test or _TESTS_APART.search(lists)):
        test = f"cmake --build {folder} --target {target}"
    return Build(draft, configure, compiling, test, compiling)


def meson(project: Project) -> Build:
    text, folder = project.text("meson.build"), _build_folder(project)
    draft = Draft([Apt(("meson",))], name=_first(r"project\s*\(\s*'([^']+)'", text))
    least = ranges.parse(_first(r"meson_version\s*:\s*'([^']*)'", text) or "")[:2]
    if least > (1, 0):
        later = Toolchain("/opt/meson", ("ninja",), {"meson": ".".join(map(str, least))})
        draft.tools = [later, Variables(path=("/opt/meson/bin",))]
    options = "".join(
        f" -D{name}={'enabled' if kind == 'feature' else 'true'}"
        for name, kind in _MESON_OPTION.findall(project.text("meson_options.txt", "meson.options"))
        if _enables_tests(name)
    )
    # From 1.7 on, the default target leaves out the tests.
    compiling = f"ninja -C {folder} all $(grep -om1 meson-test-prereq {folder}/build.ninja)"
    test = f"meson test -C {folder} --print-errorlogs"
    return Build(draft, f"meson setup {folder}{options}", compiling, test, compiling)


def autotools(project: Project) -> Build:
    name = _first(r"AC_INIT\(\s*\[?([\w.+-]+)", project.text("configure.ac", "configure.in"))
    draft = Draft([Apt(("autoconf", "automake", "autopoint", "gettext", "libtool"))], name=name)
    if project.tree.file("configure"):
        configure = "bash ./configure"
    elif scripts := project.tree.files("autogen.sh", "bootstrap", "bootstrap.sh", "buildconf"):
        configure = f"NOCONFIGURE=1 bash {shlex.quote(scripts[0].name)}\n./configure"
    else:
        configure = "autoreconf --install\n./configure"
    if project.tree.file("Makefile.am"):
        compiling = f"{_MAKE} && {_MAKE} check TESTS="
        return Build(draft, configure, compiling, "make check", compiling)
    target = _test_target(project.text("Makefile.in", "Makefile", "GNUmakefile*"))
    return Build(draft, configure, _MAKE, target and f"make {target}", _MAKE)


def make(project: Project) -> Build:
    makefile = project.text("GNUmakefile", "Makefile")
    target = _test_target(makefile)
    test = target and f"make {target}"
    if not project.matching(r"\.(c|cc|cpp|cxx)$"):
        return Build(Draft(), "", "", test, "")
    default = _first(r"(?m)^(\w[\w./-]* *::?(?!=).*)", makefile) or ""
    is_testing = target and target in re.split(r"[\s:]+", default)
    compiling = [] if is_testing else [f"{_MAKE} || make"]  # Not every Makefile bears -j.
    if target:
        # What the tests need is what their target depends on. They report any failure themselves.
        compiling.append(
            f"make -pq {target} | sed -n 's/^{target}: //p' | xargs -r {_MAKE} || true"
        )
    return Build(Draft(), "", "\n".join(compiling), test, "" if is_testing else "make")


def _enables_tests(option: str) -> bool:
    found = _ENABLES_TESTS.fullmatch(option.replace("-", "_"))
    return found is not None and not _NO_PROJECT.search(found["prefix"])


def _test_target(makefile: str) -> str:
    names = ("test", "check", "tests")
    return next((name for name in names if re.search(_TARGET.format(name), makefile)), "")


def _build_folder(project: Project) -> str:
    """Inside the source, where tests look for their data. Some have a "build" of their own."""
    return "_build" if project.tree.folder("build") or project.tree.file("build") else "build"


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None

"""CMake, Meson, Autotools and Make: how each configures, compiles and tests."""

import re
import shlex
from dataclasses import dataclass
from datetime import date

from forkyard.ecosystems import ranges
from forkyard.ecosystems.language import Draft, Project
from forkyard.ecosystems.toolchains import Choice, Tool
from forkyard.recipes.recipe import Apt, Toolchain, Variables

CMAKE = Tool(
    "cmake", "/opt/cmake", {"3.25": date(2022, 11, 16), "3.31": date(2024, 11, 6)}, "cmake"
)
"""Version 4 refuses projects that ask for less than 3.5, so only one that asks for it gets it."""

_MAKE = 'make -j"$(nproc)"'
_TEST_OPTION = re.compile(r"(?i)\b(?:cmake_dependent_)?option\s*\(\s*(\w*TEST\w*)")
_NOT_PLAIN_TESTS = re.compile(
    r"(?i)FUZZ|BENCH|PERF|STRESS|LONG|SLOW|COVER|VALGRIND|SANITI|NETWORK|ONLINE|CUDA|GPU|INSTALL|EXTRA"
    r"|DISABLE|SKIP|(^|_)(NO|USE|WITHOUT)_|SYSTEM|EXTERNAL|G(OOGLE)?TEST|DOCTEST|LATEST|DOWNLOAD|FETCH|32|FAST|ONLY"
)
_MESON_OPTION = re.compile(r"option\s*\(\s*'([\w-]*tests?(?:ing)?)'\s*,([^)]*)\)")
_TARGET = r"(?m)^(?:[\w./-]+ +)*({})(?: +[\w./-]+)* *::?(?!=)"


@dataclass(frozen=True)
class Build:
    """Commands for the project's folder."""

    tools: Draft
    configure: str
    compile: str
    test: str
    prepare: str = ""
    """What compiles after an edit, unless the test command does that itself."""
    name: str | None = None


def cmake(project: Project) -> Build:
    text, build = re.sub(r"#.*", "", project.text("CMakeLists.txt")), _build_folder(project)
    everything = project.text("CMakeLists.txt", "*/CMakeLists.txt", "cmake/*.cmake")
    names = dict.fromkeys(
        name for name in _TEST_OPTION.findall(everything) if not _NOT_PLAIN_TESTS.search(name)
    )
    options = "".join(f" -D{name}=ON" for name in names or ["BUILD_TESTING"])
    least = re.search(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)", text)
    needs = Choice(f">={least[1] if least else 3}", project.tree.join("CMakeLists.txt"))
    CMAKE.add(tools := Draft(), CMAKE.choose(project, needs, ci=False), {})
    name = re.search(r"(?i)\bproject\s*\(\s*\"?([\w.+-]+)", text)
    compiling = f'cmake --build {build} --parallel "$(nproc)"'
    test = f"ctest --test-dir {build} --output-on-failure"
    targets = re.findall(r"(?i)add_custom_target\s*\(\s*(check|tests?)\b", everything)
    if targets and not re.search(
        r"(?i)\badd_test\s*\(|_discover_tests|gtest_add_tests", everything
    ):
        test = f"cmake --build {build} --target {targets[0]}"
    elif "check" in targets and "EXCLUDE_FROM_ALL" in everything:
        test = f"cmake --build {build} --target check"
    return Build(
        tools, f"cmake -S . -B {build}{options}", compiling, test, compiling, name and name[1]
    )


def meson(project: Project) -> Build:
    text, build = project.text("meson.build"), _build_folder(project)
    options = "".join(
        f" -D{name}={'enabled' if 'feature' in rest else 'true'}"
        for name, rest in _MESON_OPTION.findall(project.text("meson_options.txt", "meson.options"))
        if re.search("'(boolean|feature)'", rest)
        and not _NOT_PLAIN_TESTS.search(name.replace("-", "_"))
    )
    least = re.search(r"meson_version\s*:\s*'([^']*)'", text)
    tools = Draft([Apt(("meson",))])
    if least and ranges.parse(least[1])[:2] > (1, 0):
        series = ".".join(map(str, ranges.parse(least[1])[:2]))
        tools = Draft(
            [
                Toolchain("/opt/meson", ("ninja",), {"meson": series}),
                Variables(path=("/opt/meson/bin",)),
            ]
        )
    name = re.search(r"project\s*\(\s*'([^']+)'", text)
    # From 1.7 on, the default target leaves out the tests.
    compiling = f"ninja -C {build} all $(grep -om1 meson-test-prereq {build}/build.ninja)"
    test = f"meson test -C {build} --print-errorlogs"
    return Build(
        tools, f"meson setup {build}{options}", compiling, test, compiling, name and name[1]
    )


def autotools(project: Project) -> Build:
    name = re.search(r"AC_INIT\(\s*\[?([\w.+-]+)", project.text("configure.ac", "configure.in"))
    script = next(
        iter(project.tree.files("autogen.sh", "bootstrap", "bootstrap.sh", "buildconf")), None
    )
    generate = (
        f"NOCONFIGURE=1 bash {shlex.quote(script.name)}" if script else "autoreconf --install"
    )
    configure = "bash ./configure" if project.tree.file("configure") else f"{generate}\n./configure"
    tools = Draft([Apt(("autoconf", "automake", "autopoint", "gettext", "libtool"))])
    is_automake = project.tree.file("Makefile.am") is not None
    target = (
        "check"
        if is_automake
        else _test_target(project.text("Makefile.in", "Makefile", "GNUmakefile*"))
    )
    compiling = f"{_MAKE} && {_MAKE} check TESTS=" if is_automake else _MAKE
    prepare = compiling if is_automake else ""
    return Build(
        tools, configure, compiling, target and f"make {target}", prepare, name and name[1]
    )


def make(project: Project) -> Build:
    target = _test_target(project.text("GNUmakefile", "Makefile"))
    compiling = f"{_MAKE} || make" if project.matching(r"\.(c|cc|cpp|cxx)$") else ""
    if compiling and target:
        # What the tests need is what their target depends on. They report any failure themselves.
        needed = f"$(make -pq {target} | sed -n 's/^{target}: //p')"
        compiling = f"{compiling} || true\n{_MAKE} {needed} || true"
    return Build(Draft(), "", compiling, target and f"make {target}")


def _test_target(makefile: str) -> str:
    return next(
        (t for t in ("test", "check", "tests") if re.search(_TARGET.format(t), makefile)), ""
    )


def _build_folder(project: Project) -> str:
    """Inside the source, where tests look for their data. Some have a "build" of their own."""
    return "_build" if project.tree.folder("build") or project.tree.file("build") else "build"

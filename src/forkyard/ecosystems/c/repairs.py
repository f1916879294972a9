"""Rules for the usual failures of C and C++ builds."""

import re

from forkyard.ecosystems.c import compiler
from forkyard.ecosystems.c.compiler import C_FLAGS, CXX_FLAGS
from forkyard.ecosystems.c.systems import CMAKE
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Install, Recipe, Toolchain

_WERROR = re.compile(r"\[-Werror[=,][\w+=-]+\]|(all|some) warnings being treated as errors")
_TOO_NEW = {
    r"multiple definition of .\w+.; .*\(\.bss": ("-fcommon", C_FLAGS),
    r"ISO C\+\+17 does not allow (dynamic exception specifications|.register. storage)"
    r"|.(auto_ptr|random_shuffle). is not a member of|reference to .byte. is ambiguous": (
        "-std=gnu++14",
        CXX_FLAGS,
    ),
    r"error: .* \[-fpermissive\]": ("-fpermissive", CXX_FLAGS),
    r"error: .* \[-Wnarrowing\]": ("-Wno-narrowing", CXX_FLAGS),
    # Catch2 before 2.13.5 and doctest before 2.4.6 take SIGSTKSZ for a constant.
    r"size of array .altStackMem. is not an integral|non-.constexpr. function .long int sysconf": (
        "-DCATCH_CONFIG_NO_POSIX_SIGNALS -DDOCTEST_CONFIG_NO_POSIX_SIGNALS",
        CXX_FLAGS,
    ),
}
_UNINCLUDED = re.compile(
    r"is defined in header .<(\w+)>.; (did you forget|this is probably)"
    r"|.numeric_limits. is not a member"
)
_TOO_OLD = re.compile(
    r"fatal error: (format|print|generator|stdfloat|flat_map|mdspan): No such file"
    r"|unrecognized command.line option .-std=\w+\+*2[36c]."
    r"|requires the language dialect \"C(XX)?2\d\""
    r"|.(format|print|println|to|zip|enumerate). is not a member of .std(::\w+)*."
    r"|(?i:(gcc|g\+\+)( version)? (>= ?)?1[3-9][\d.]*( or \w+)? (is )?required)"
)
_CMAKE_TOO_OLD = {r"CMake (?P<version>\d+\.\d+)[\d.]* or higher is required": ""}
_NO_DOWNLOAD = re.compile(
    r"Failed to clone repository: '\S+'|Each download failed|Build step for \S+ failed"
)
_CATCH_3 = re.compile(r'package "Catch2" that is\s+compatible\s+with\s+requested\s+version "3')
_CATCH = Toolchain("/opt/catch2", near={"catch2": "3.4"})
"""Later ones are built against a C++ library that is newer than Debian's."""
_CMAKE = "cmake -S ."
_MOST_FILES_READ = 50
_FETCHED = re.compile(r"(?i)(googletest|gtest|catch2?)-(populate|subbuild|src)")


def warnings_as_errors(failure: Failure) -> Changes:
    """The project makes errors of warnings, and this compiler has more than its authors' had."""
    if found := _WERROR.search(failure.text):
        yield found[0], _with_flags(failure.recipe, "-w", C_FLAGS, CXX_FLAGS)


def toolchain_too_new(failure: Failure) -> Changes:
    """GCC has since changed a default, or its headers include fewer others."""
    for pattern, (flags, variable) in _TOO_NEW.items():
        if found := re.search(pattern, failure.text):
            yield found[0], _with_flags(failure.recipe, flags, variable)
    if found := _UNINCLUDED.search(failure.text):
        yield found[0], _with_flags(failure.recipe, f"-include {found[1] or 'limits'}", CXX_FLAGS)


def toolchain_too_old(failure: Failure) -> Changes:
    """The code needs a later GCC, or its build files a later CMake."""
    yield from CMAKE.too_old(failure, _CMAKE_TOO_OLD)
    if found := _TOO_OLD.search(failure.text):
        yield found[0], edits.before_source(failure.recipe, *compiler.steps(14))


def packaged_framework(failure: Failure) -> Changes:
    """A test framework can't be downloaded, or is later than Debian's: take a packaged one."""
    recipe, text = failure.recipe, failure.text
    step = next((s for s in recipe.steps if isinstance(s, Install) and _CMAKE in s.command), None)
    fetched = _FETCHED.search(text) if _NO_DOWNLOAD.search(text) else None
    if not (step and (found := fetched or _CATCH_3.search(text))):
        return
    name = fetched[1].upper() if fetched else "CATCH2"
    options = "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS -DCMAKE_MODULE_PATH={}/cmake/Catch2"
    if not name.startswith("CATCH"):
        whose, recipe = "Debian's", edits.with_apt(recipe, ["googletest"])
        options = f"-DFETCHCONTENT_SOURCE_DIR_{name}=/usr/src/googletest"
    elif fetched and not _includes(failure, "catch2/catch_"):
        whose, recipe = "Debian's", edits.with_apt(recipe, ["catch2"])
        options = options.format("/usr/lib")
    else:
        whose, recipe = "conda-forge's", edits.before_source(recipe, _CATCH)
        options = f"{options.format(f'{_CATCH.prefix}/lib')} -DCMAKE_PREFIX_PATH={_CATCH.prefix}"
    if options not in step.command:
        recipe = edits.rewording(recipe, step, _CMAKE, f"{_CMAKE} {options}")
        yield f"{found[0]}\n{whose} version stands in for the project's", recipe


def _includes(failure: Failure, header: str) -> bool:
    files = failure.tree.files("*.cpp", "test*/*.c*", "test*/*/*.c*", "src/*test*.c*")
    return any(header in file.text_or_nothing() for file in files[:_MOST_FILES_READ])


def _with_flags(recipe: Recipe, flags: str, *variables: str) -> Recipe:
    has_own = any(isinstance(step, Toolchain) and "gxx" in step.near for step in recipe.steps)
    return edits.with_words(
        recipe if has_own else edits.before_source(recipe, *compiler.steps()), flags, *variables
    )


RULES = (warnings_as_errors, toolchain_too_new, toolchain_too_old, packaged_framework)

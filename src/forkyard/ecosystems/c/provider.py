"""C and C++, as the builder sees them. Any other project with a Makefile ends up here too."""

import dataclasses
import re

from msgspec.structs import replace

from forkyard.ecosystems import guests
from forkyard.ecosystems.c import compiler, repairs, reporting, systems
from forkyard.ecosystems.census import Census
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.protocol import Claim
from forkyard.recipes.recipe import Reason
from forkyard.results.events import Injection, Plan

_SYSTEMS = {
    "CMakeLists.txt": systems.cmake,
    "meson.build": systems.meson,
    "configure.ac": systems.autotools,
    "configure.in": systems.autotools,
    "configure": systems.autotools,
    "GNUmakefile": systems.make,
    "Makefile": systems.make,
}
_RECENT_STANDARD = re.compile(r"(?:CXX_STANDARD[ \"]+|cxx_std_|std=(?:c|gnu)\+\+)(2[36bc])\b")


class C(Language):
    names = ("c", "c++", "cpp", "make")
    programs = ("cmake", "ctest", "meson")
    artifacts = ("*.o", "*.lo", "*.trs", ".deps/", ".libs/", "autom4te.cache/", "test-suite.log")
    manifests = tuple(_SYSTEMS)
    sources = r"\.(c|cc|cpp|cxx|h|hh|hpp)$"
    tests = r"(?i)(test|check).*\.(c|cc|cpp|cxx|sh|t|at|test)$"
    rules = repairs.RULES

    def claim(self, census: Census) -> Claim | None:
        """Every language has Makefiles, so one without C beside it declares nothing."""
        claim = super().claim(census)
        if claim and not claim.size:
            return Claim((".",), 0, False, False) if claim.is_at_root else None
        return claim and dataclasses.replace(claim, size=claim.size // 2 + 1)  # Headers count too.

    def draft(self, project: Project) -> Draft:
        """Of several build systems, the first that has tests."""
        files = ((project.tree.file(name), read) for name, read in _SYSTEMS.items())
        builds = [(file, read(project)) for file, read in files if file]
        file, build = next((each for each in builds if each[1].test), builds[0])
        draft = build.draft
        if _RECENT_STANDARD.search(file.text_or_nothing()):
            draft.tools += compiler.steps(14)
            draft.reasons.append(Reason("gcc", "14", file.path))
        if build.configure:
            # CMake and Meson download subprojects as they configure.
            configuring = project.installing("Configuring", build.configure)
            draft.compilation.append(replace(configuring, keeps_times=True))
        if build.compile:
            draft.compilation.append(project.compiling("Compiling", build.compile))
        if build.test:
            draft.test(project.suite(build.test, optional=True, prepare=build.recompile), file.path)
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(guests.files("c"), dialects={"c": reporting.Harness()})

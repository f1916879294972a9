"""R, as the builder sees it."""

import shlex

from msgspec.structs import replace

from forkyard.ecosystems import guests
from forkyard.ecosystems.census import Census
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.protocol import Claim
from forkyard.ecosystems.r import description, repairs
from forkyard.ecosystems.r.description import Declared
from forkyard.ecosystems.r.toolchain import R_TOOL
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import CACHES, Install, Run, Suite
from forkyard.results.events import Injection, Plan

_LIBRARY = f"{CACHES}/r"
_VARIABLES = {
    "R_LIBS": _LIBRARY,
    "RENV_CONFIG_AUTOLOADER_ENABLED": "FALSE",
    "RENV_ACTIVATE_PROJECT": "FALSE",
    "TZ": "UTC",
}
_MOST_SCRIPTS = 50
_PRELUDE = """\
cran <- sub("/$", "", Sys.getenv("CRAN_MIRROR", getCRANmirrors(local.only = TRUE)$URL[1]))
options(repos = c(CRAN = cran), Ncpus = parallel::detectCores())
if (!nrow(available.packages())) stop("CRAN can't be reached")
"""
# install.packages() only warns of a failure.
_INSTALL = """\
lacking <- function(names) setdiff(names, rownames(installed.packages(noCache = TRUE)))
required <- c({required})
install.packages(lacking(c(required, {suggested})), destdir = "/tmp")
if (length(lacking(required))) stop("Could not install ", toString(lacking(required)))"""
_RESTORE = """\
Sys.setenv(RENV_CONFIG_CACHE_ENABLED = FALSE, RENV_PATHS_ROOT = "/tmp/renv")
own <- if (nzchar(Sys.getenv("CRAN_MIRROR"))) getOption("repos")
renv::restore(library = .libPaths(), repos = own, exclude = "renv", prompt = FALSE)"""
_LISTING = f"""\
cd {_LIBRARY} && grep -H ^Version: */DESCRIPTION | sed 's|/DESCRIPTION:Version: *| |' |
while read -r name version; do
    sum=$(find /tmp -name "${{name}}_$version.tar.gz" -exec sha256sum {{}} ';' -quit)
    echo "$name $version ${{sum:+sha256:${{sum%% *}}}}"
done"""


class R(Language):
    names = ("r",)
    programs = ("R", "Rscript")
    artifacts = (".Rhistory", "Rplots.pdf", "src/*.o", "src/*.so")
    manifests = ("DESCRIPTION", "renv.lock")
    sources = r"\.[Rr](md)?$"
    tests = r"^tests/.*\.[Rr]$"
    needs_manifest = False
    rules = repairs.RULES

    def claim(self, census: Census) -> Claim | None:
        """Others have files called DESCRIPTION too."""
        claim = super().claim(census)
        return claim if claim and claim.size else None

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        return ("c", "rust") if folder.folder("R") else ()

    def draft(self, project: Project) -> Draft:
        declared = description.read(project.tree)
        draft = Draft(name=declared.name)
        R_TOOL.add(draft, _version(project, declared), _VARIABLES)
        names = (*description.TOOLS, "renv") if declared.is_locked else description.TOOLS
        draft.tools[0] = replace(draft.tools[0], packages=tuple(f"r-{name}" for name in names))
        draft.tools.append(Run("Making R's library", f"mkdir -p {_LIBRARY}"))
        if declared.required or declared.suggested:
            draft.dependencies.append(_installing(project, declared))
        if declared.name and project.tree.folder("src"):
            loading = "Rscript -e 'pkgload::load_all()'"
            draft.compilation.append(project.compiling("Compiling the package", loading))
        _add_suite(draft, project, declared)
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(guests.files("r"), defaults={"R_PROFILE_USER": f"{folder}/r/profile.R"})


def _version(project: Project, declared: Declared) -> Choice:
    if declared.is_locked and (series := R_TOOL.series(declared.r)):
        return Choice(series, project.tree.join("renv.lock"))
    return R_TOOL.choose(project, Choice(declared.r, project.tree.join("DESCRIPTION")), ci=False)


def _installing(project: Project, declared: Declared) -> Install:
    required, suggested = (
        ", ".join(f'"{name}"' for name in names) or "NULL"
        for names in (declared.required, declared.suggested)
    )
    script = (
        _RESTORE if declared.is_locked else _INSTALL.format(required=required, suggested=suggested)
    )
    command = f"Rscript - <<'END'\n{_PRELUDE}{script}\nEND"
    return Install(
        "Installing R packages", command, "cran", _LISTING, project.directory, project.as_of
    )


def _add_suite(draft: Draft, project: Project, declared: Declared) -> None:
    if folder := project.tree.folder("tests/testthat"):
        call = "test_local()" if declared.name else 'test_dir("tests/testthat")'
        draft.test(
            Suite("command", f"Rscript -e 'testthat::{call}'", project.directory), folder.path
        )
        return
    prepare = "R CMD INSTALL .." if declared.name else ""
    for file in project.tree.files("tests/*.R")[:_MOST_SCRIPTS]:
        command = f"Rscript {shlex.quote(file.name)}"
        draft.test(
            Suite("command", command, f"{project.directory}/tests", prepare=prepare), file.path
        )

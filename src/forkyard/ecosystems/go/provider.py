"""Go, as the builder sees it."""

import posixpath
import re
import shlex

from forkyard.ecosystems import guests
from forkyard.ecosystems.go import repairs
from forkyard.ecosystems.go.reporting import TestJson
from forkyard.ecosystems.go.toolchain import GO
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import CACHES, Install, Run, Suite
from forkyard.results.events import Injection, Plan

_MOST_MODULES = 20
_VARIABLES = {
    "GOPATH": f"{CACHES}/go",
    "GOCACHE": f"{CACHES}/go-build",
    "GOTOOLCHAIN": "auto",
    "CGO_ENABLED": "1",
    "CC": "gcc",
    "CXX": "g++",
}
# Unlike `go mod download`, this takes only what the code and its tests import. Errors in the code
# are for the tests to report.
_FETCH = """\
go list -e -deps -test -f '{{with .Error}}{{.}}{{end}}' ./... >/tmp/errors
! sort -u /tmp/errors | grep -E 'missing go.sum entry|no required module|https?://|verifying '"""
_LISTING = """\
go list -e -deps -test -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' ./... |
awk 'BEGIN { while ((getline <"go.sum") > 0) sums[$1 " " $2] = $3 } { print $0, sums[$0] }'"""
# Go renews the time of each cached file that it uses, which would copy it into every sandbox, and
# it deletes those that look old. It does neither to files from the future.
_COMPILE = """\
go test -exec true -run '^$' ./... || true
find "$GOCACHE" -type f ! -newermt 2090-01-01 -exec touch -d 2099-01-01 {} +"""
_WARMING = Run(
    "Compiling the standard library",
    f"""\
mkdir /tmp/warm && cd /tmp/warm && echo 'module warm' >go.mod
echo 'package warm; import (_ "database/sql"; _ "net/http/httptest"; _ "text/template")' >a_test.go
{_COMPILE}
rm -r /tmp/warm""",
    keeps_times=True,
)


class Go(Language):
    names = ("go", "golang")
    programs = ("go", "gofmt")
    artifacts = ("*.test",)
    manifests = ("go.mod", "go.work")
    sources = r"\.go$"
    tests = r"_test\.go$"
    needs_manifest = False
    rules = repairs.RULES

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        return ("c",) if folder.files("*.go", "*/*_test.go") else ()

    def draft(self, project: Project) -> Draft:
        draft, modules = Draft(), _modules(project)
        name = re.search(r'(?m)^\s*module\s+"?([^\s"]+)', project.text("go.mod"))
        if (file := project.tree.file("go.mod")) and not name:
            raise file.malformed("it names no module")
        draft.name = name and posixpath.basename(re.sub(r"/v\d+$", "", name[1]))
        GO.add(draft, GO.choose(project, _needs(project, modules)), _VARIABLES)
        draft.tools.append(_WARMING)
        if not project.tree.files(*self.manifests):
            draft.dependencies.append(_making_a_module(project))
        for module in modules:
            place = posixpath.normpath(f"{project.directory}/{module}")
            draft.dependencies.append(Install("Fetching Go modules", _FETCH, "go", _LISTING, place))
            compiling = Run("Compiling Go packages", _COMPILE, directory=place, keeps_times=True)
            draft.compilation.append(compiling)
            suite = Suite("command", "go test ./...", place, optional=True)
            draft.test(suite, project.tree.join(f"{module}/go.mod"))
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(guests.files("go"), dialects={"go": TestJson()})


def _modules(project: Project) -> list[str]:
    """Its own, and those below it that have tests, at which "./..." stops."""
    folders = [posixpath.dirname(path) for path in project.matching(r"/go\.mod$")]
    if work := project.text("go.work"):
        folders = [
            folder for folder in folders if re.search(rf"(?m)\b{re.escape(folder)}/?\s*$", work)
        ]
    tested = [f for f in folders if project.matching(rf"^{re.escape(f)}/.*_test\.go$")]
    is_module = project.tree.file("go.mod") or not work
    return [*["."] * bool(is_module), *tested][:_MOST_MODULES]


def _needs(project: Project, modules: list[str]) -> Choice | None:
    text = project.text("go.work", *(f"{module}/go.mod" for module in modules))
    minors = re.findall(r"(?m)^\s*(?:go\s+|toolchain\s+go)1\.(\d{1,3})", text)
    return Choice(f">=1.{max(map(int, minors))}", project.tree.join("go.mod")) if minors else None


def _making_a_module(project: Project) -> Install:
    """For code from before modules. Its path is the one by which it imports its own packages."""
    paths = project.matching(r"\.go$")
    code = "\n".join(f.text_or_nothing() for p in paths[:200] if (f := project.tree.file(p)))
    imports = re.findall(r'"(\w+\.\w+/[\w.-]+/[\w.-]+)(/[\w./-]+)?"', code)
    own = [path for path, rest in imports if rest and project.tree.folder(rest[1:])]
    packages = set(re.findall(r"(?m)^package (\w+)", project.text("*.go")))
    own += [path for path, rest in imports if not rest and re.split(r"[/.-]", path)[-1] in packages]
    path, locks = shlex.quote(own[0] if own else "project"), ("go.mod", "go.sum")
    command = f"[ -e go.mod ] || go mod init {path}\ngo mod tidy"
    return Install(
        "Making it a Go module",
        command,
        directory=project.directory,
        locks=locks,
        leaves_locks=True,
    )

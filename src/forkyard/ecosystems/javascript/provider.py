"""JavaScript and TypeScript, as the builder sees them."""

from forkyard.ecosystems import guests
from forkyard.ecosystems.census import Census
from forkyard.ecosystems.documents import string, table
from forkyard.ecosystems.javascript import managers, repairs, suite
from forkyard.ecosystems.javascript.package import Package
from forkyard.ecosystems.javascript.toolchain import NODE
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import Tree
from forkyard.results.events import Injection, Plan

_VARIABLES = {
    "npm_config_nodedir": NODE.prefix,  # Or node-gyp would download the headers that are there.
    "npm_config_update_notifier": "false",
    "YARN_NODE_LINKER": "node-modules",
}


class JavaScript(Language):
    names = ("javascript", "typescript", "js", "ts", "node")
    programs = ("node", "npm", "npx", "yarn", "pnpm")
    artifacts = ("node_modules/", "coverage/", ".nyc_output/", ".tap/", "*.tsbuildinfo")
    manifests = ("package.json",)
    sources = r"(?<!\.min)\.([cm]?[jt]sx?|vue|svelte|coffee)$"
    tests = r"(^|/)(tests?|spec|__tests__)(/.*)?\.[cm]?[jt]sx?$|[._-](test|spec)\.[cm]?[jt]sx?$"
    needs_manifest = False
    rules = repairs.RULES

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        manifest = "".join(file.text_or_nothing() for file in folder.files("package.json"))
        return ("c",) * bool(folder.file("binding.gyp")) + ("rust",) * ("@napi-rs/cli" in manifest)

    def has_tests(self, census: Census, folder: Tree) -> bool:
        """Without a manifest, only Node's own runner could run them."""
        files = filter(None, map(folder.file, census.matching(self.tests, folder.path)[:50]))
        is_declared = folder.file("package.json") is not None
        return any(is_declared or "node:test" in file.text_or_nothing() for file in files)

    def draft(self, project: Project) -> Draft:
        package = Package.read(project.tree)
        workspaces = package.workspaces()
        draft = Draft(name=string(package.data.get("name")).rpartition("/")[2] or None)
        parts = list(suite.parts(project, package, workspaces))
        uses_node_test = any("--test" in part.command.split() for part, _ in parts)
        NODE.add(draft, _node(project, package, uses_node_test), _VARIABLES)
        if project.tree.file("package.json"):
            managers.choose(project, package, workspaces).add(draft, project)
        for part, source in parts:
            draft.test(part, source)
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(
            guests.files("javascript"),
            options={"NODE_OPTIONS": f"--require={folder}/javascript/hook.js"},
        )


def _node(project: Project, package: Package, needs_reporters: bool) -> Choice:
    engines = Choice(string(table(package.data, "engines").get("node")), package.path)
    volta = NODE.series(string(table(package.data, "volta").get("node")))
    choice = Choice(volta, package.path) if volta else NODE.choose(project, engines)
    return Choice("20", "node:test") if needs_reporters and int(choice.series) < 20 else choice

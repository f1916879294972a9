"""PHP, as the builder sees it."""

import shlex

from forkyard.ecosystems import documents, guests, ranges
from forkyard.ecosystems.documents import Table, string, table
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.php import repairs, reporting
from forkyard.ecosystems.php.toolchain import DEBIANS, INTERPRETER, PHP_TOOL, PRELUDE
from forkyard.ecosystems.toolchains import Choice
from forkyard.recipes.recipe import Apt, Install, Reason, Suite
from forkyard.results.events import Injection, Plan

_TOOLS = ("composer", "php-curl", "php-mbstring", "php-xml", "php-zip", "unzip")
_EXTENSIONS = {
    "pdo_sqlite": "sqlite3",
    "pdo_mysql": "mysql",
    "mysqli": "mysql",
    "pdo_pgsql": "pgsql",
}
_RUNNERS = {
    "pestphp/pest": "pest",
    "phpunit/phpunit": "phpunit",
    "symfony/phpunit-bridge": "simple-phpunit",
    "phpspec/phpspec": "phpspec run",
    "codeception/codeception": "codecept run",
}
_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")


class PHP(Language):
    names = ("php",)
    programs = ("php", "composer")
    artifacts = (".phpunit.result.cache", ".phpunit.cache/")
    manifests = ("composer.json", *_SETTINGS)
    sources = r"\.php$"
    tests = r"(Test|Spec|Cest)\.php$"
    rules = repairs.RULES

    def draft(self, project: Project) -> Draft:
        file = project.tree.file("composer.json")
        manifest = documents.json_object(file) if file else {}
        required = table(manifest, "require") | table(manifest, "require-dev")
        draft = Draft(name=string(manifest.get("name")).rpartition("/")[2] or None)
        extensions = (name[4:].lower() for name in required if name.startswith("ext-"))
        draft.tools.append(
            Apt(_TOOLS, optional=tuple(f"php-{_EXTENSIONS.get(e, e)}" for e in extensions))
        )
        PHP_TOOL.add(draft, _version(project, manifest), {})
        if file:
            command = f"{PRELUDE}composer install --no-progress"
            draft.dependencies.append(
                Install(
                    "Installing packages with Composer",
                    command,
                    "composer",
                    "composer show --no-plugins | awk '{ print $1, $2 }'",
                    project.directory,
                )
            )
            lock = project.tree.file("composer.lock")
            draft.reasons.append(
                Reason(
                    "dependencies",
                    "as locked" if lock else "the newest",
                    lock.path if lock else "no composer.lock",
                )
            )
        _add_suite(draft, project, manifest, required)
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(
            guests.files("php") | reporting.selection(plan), dialects={"php": reporting.TeamCity()}
        )


def _version(project: Project, manifest: Table) -> Choice:
    source = project.tree.join("composer.json")
    if series := PHP_TOOL.series(string(table(manifest, "config", "platform").get("php"))):
        return Choice(series, source)
    needs = string(table(manifest, "require").get("php"))
    choice = PHP_TOOL.choose(project, Choice(needs, source))
    # Debian's has every extension, and a library seldom needs a later one than it asks for.
    is_later = ranges.parse(choice.series) > ranges.parse(DEBIANS)
    if (
        is_later
        and ranges.allows(needs, DEBIANS)
        and not (PHP_TOOL.pinned(project.tree) or project.tree.file("composer.lock"))
    ):
        return Choice(DEBIANS, source)
    return choice


def _add_suite(draft: Draft, project: Project, manifest: Table, required: Table) -> None:
    settings = project.tree.files(*_SETTINGS)
    if not (settings or project.matching(PHP.tests)):
        return
    programs = string(table(manifest, "config").get("bin-dir")) or "vendor/bin"
    runner = next((command for name, command in _RUNNERS.items() if name in required), None)
    command = (
        f"php {shlex.quote(programs.rstrip('/'))}/{runner}"
        if runner
        else f"{INTERPRETER} /usr/bin/phpunit"
    )
    if not runner:
        draft.tools.append(Apt(("phpunit",)))
    if "phpunit" in command and not settings:
        folder = next(
            (each.path.rpartition("/")[2] for each in project.tree.folders("tests", "test")), "."
        )
        command += f" {'--bootstrap vendor/autoload.php ' * bool(manifest)}{folder}"
    draft.test(
        Suite("command", command, project.directory), settings[0].path if settings else "its tests"
    )

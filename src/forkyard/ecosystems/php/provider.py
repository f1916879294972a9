"""PHP, as the builder sees it."""

import shlex

from msgspec.structs import replace

from forkyard.ecosystems import documents, guests, ranges
from forkyard.ecosystems.documents import Table, string, table
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.php import repairs, reporting
from forkyard.ecosystems.php.toolchain import DEBIANS, INTERPRETER, PHP_TOOL, PRELUDE, package_of
from forkyard.ecosystems.toolchains import Choice
from forkyard.recipes.recipe import Apt, Reason
from forkyard.results.events import Injection, Plan

_TOOLS = ("composer", "php-curl", "php-mbstring", "php-xml", "php-zip", "unzip")
_LISTING = """\
php -r '$lock = json_decode(file_get_contents("composer.lock"), true);
foreach (array_merge($lock["packages"], $lock["packages-dev"] ?? []) as $each)
    echo $each["name"], " ", $each["version"], " ",
        ($each["dist"]["shasum"] ?? "") ?: ($each["dist"]["reference"] ?? ""), PHP_EOL;'"""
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
        draft.tools.append(Apt(_TOOLS, optional=tuple(map(package_of, extensions))))
        PHP_TOOL.add(draft, _version(project, manifest), {})
        runner = _runner(manifest, required)
        if file:
            _add_dependencies(draft, project, runner)
        if project.tree.files(*_SETTINGS) or project.matching(self.tests):
            _add_suite(draft, project, runner)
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
    # Without a lock the packages are today's, and today's PHPUnit needs extensions that only
    # Debian's PHP has.
    is_fixed = PHP_TOOL.pinned(project.tree) or project.tree.file("composer.lock")
    if not is_fixed and ranges.allows(needs, DEBIANS):
        return Choice(DEBIANS, source)
    return choice


def _runner(manifest: Table, required: Table) -> str:
    """The command of the runner that it requires, if any."""
    programs = shlex.quote(
        string(table(manifest, "config").get("bin-dir")).rstrip("/") or "vendor/bin"
    )
    return next((f"php {programs}/{run}" for name, run in _RUNNERS.items() if name in required), "")


def _add_dependencies(draft: Draft, project: Project, runner: str) -> None:
    command = f"{PRELUDE}composer install --no-progress"
    if runner.endswith("simple-phpunit"):  # It would download PHPUnit on first use.
        command += f"\n{runner} install"
    title = "Installing packages with Composer"
    step = project.installing(title, command, "composer", _LISTING)
    draft.dependencies.append(replace(step, locks=("composer.lock",), leaves_locks=True))
    if lock := project.tree.file("composer.lock"):
        draft.reasons.append(Reason("dependencies", "as locked", lock.path))
    else:
        draft.reasons.append(Reason("dependencies", "the newest", "no composer.lock"))


def _add_suite(draft: Draft, project: Project, command: str) -> None:
    if not command:
        draft.tools.append(Apt(("phpunit",)))
        command = f"{INTERPRETER} /usr/bin/phpunit"
    settings = project.tree.files(*_SETTINGS)
    if "phpunit" in command and not settings:
        command += " --bootstrap vendor/autoload.php" if draft.dependencies else ""
        folders = project.tree.folders("tests", "test")
        command += f" {project.tree.relative(folders[0].path) if folders else '.'}"
    draft.test(project.suite(command), settings[0].path if settings else "its tests")

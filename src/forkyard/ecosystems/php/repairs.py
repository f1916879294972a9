"""Rules for PHP's usual failures."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from forkyard.ecosystems import documents
from forkyard.ecosystems.php.toolchain import DEBIANS, INTERPRETER, PHP_TOOL, PRELUDE, package_of
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Apt, Install, Recipe, Run, Suite

_TOO_OLD = {
    r"requires php [\^~>= ]*(?P<version>\d\.\d)[^\n]* your php version": "",
    r"Call to undefined function (\S+\\)?"
    r"(str_contains|str_starts_with|array_is_list|json_validate)\(|ParseError: syntax error"
    r"|Parse error: +syntax error": "",
}
_TOO_NEW = {
    r"Call to undefined function (\S+\\)?(each|create_function)\(|Cannot use 'Match'"
    r"|curly braces is no longer supported": "7.4",
    r"Return type of \S+ should either be compatible|Passing null to parameter": "8.0",
    r"Creation of dynamic property \S+ is deprecated": "8.1",
    r"requires php [^\n]* your php version": "",
}
_UNREACHABLE = re.compile(
    r"curl error \d+ while downloading \S+|\"\S+\" file could not be downloaded"
)
_EXTENSION = re.compile(
    r'requires (?:PHP extension )?ext-(\w+) .*missing from your system|the "(\w+)" extension is not'
    r"|could not find driver"
)
_BLOCKED_PLUGIN = re.compile(r"contains a Composer plugin which is blocked")
_STALE_LOCK = re.compile(
    r"lock file is not up to date|is not present in the lock file|does not contain a compatible set"
)
_BULKY = re.compile(
    r".*(phpstan|psalm|cs-fixer|codesniffer|rector|infection|pint|coding-standard|phpmd).*"
)
_WITHOUT_REGISTRY = r"""{prelude}composer dump-autoload --dev --no-scripts --no-plugins
mv vendor/autoload.php vendor/own.php
echo "<?php require_once '/usr/share/php/PHPUnit/Autoload.php';" >vendor/autoload.php
dpkg -L {packages} 2>/dev/null | grep -i '^/usr/share/php/.*/autoload.php$' |
    sed "s/.*/require_once '&';/" >>vendor/autoload.php
cat >>vendor/autoload.php <<'END'
if (!class_exists('PHPUnit_Framework_TestCase')) {{
    class_alias('PHPUnit\Framework\TestCase', 'PHPUnit_Framework_TestCase');
}}
return require __DIR__ . '/own.php';
END
rm -r /tmp/composer"""


def toolchain_too_old(failure: Failure) -> Changes:
    """The code or a package needs a later PHP."""
    return PHP_TOOL.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """PHP has dropped or deprecated what the code uses, and PHPUnit makes an error of that."""
    return PHP_TOOL.too_new(failure, _TOO_NEW)


def missing_extension(failure: Failure) -> Changes:
    """Debian has most extensions, for its own PHP. That may be later than the project allows."""
    if found := list(_EXTENSION.finditer(failure.text)):
        names = sorted({package_of(match[1] or match[2] or "sqlite") for match in found})
        recipe = edits.before_source(failure.recipe, Apt((), optional=tuple(names)))
        yield found[0][0], _on_debians(recipe)


def composer_refusal(failure: Failure) -> Changes:
    """Composer wants consent for a plugin, or a lock file that fits."""
    if isinstance(step := failure.step, Install) and step.kind == "composer":
        if found := _BLOCKED_PLUGIN.search(failure.text):
            yield (
                found[0],
                edits.rewording(
                    failure.recipe, step, " --no-progress", " --no-progress --no-plugins"
                ),
            )
        if found := _STALE_LOCK.search(failure.text):
            yield found[0], edits.rewording(failure.recipe, step, " install ", " update ")


def packages_from_debian(failure: Failure) -> Changes:
    """The registry can't be reached. Composer still writes the project's own autoloader."""
    step, found = failure.step, _UNREACHABLE.search(failure.text)
    if not (isinstance(step, Install) and step.kind == "composer" and found):
        return
    manifest = documents.json_object(failure.folder(step.directory).files("composer.json")[0])
    required = [*documents.table(manifest, "require"), *documents.table(manifest, "require-dev")]
    wanted = (name for name in required if "/" in name and not _BULKY.match(name))
    packages = tuple(dict.fromkeys(each for name in wanted for each in _debian_names(name)))
    command = _WITHOUT_REGISTRY.format(prelude=PRELUDE, packages=shlex.join(packages))
    loading = Run("Loading Debian's PHP packages", command, directory=step.directory)
    recipe = edits.replacing(failure.recipe, step, loading)
    recipe = edits.before_source(recipe, Apt(("phpunit",), optional=packages))
    recipe = edits.with_suites(recipe, _with_debians_phpunit)
    evidence = f"{found[0]}\nDebian's versions of the packages stand in for the project's"
    yield evidence, _on_debians(recipe)


def _debian_names(package: str) -> Iterator[str]:
    """Without its vendor, a name is as likely to be that of an extension."""
    vendor, _, name = package.lower().replace("_", "-").partition("/")
    yield f"php-{vendor}-{name}"
    if name == vendor or name.startswith("php-"):
        yield f"php-{name.removeprefix('php-')}"


def _with_debians_phpunit(part: Suite) -> Suite:
    """Composer's own would load the project's classes first."""
    debians = f"{INTERPRETER} -d auto_prepend_file=vendor/autoload.php /usr/bin/phpunit"
    return replace(part, command=re.sub(r"^php \S+/(simple-)?phpunit", debians, part.command))


def _on_debians(recipe: Recipe) -> Recipe:
    if PHP_TOOL.series_in(recipe) == DEBIANS:
        return recipe
    return edits.with_words(PHP_TOOL.moved(recipe, DEBIANS), "php", "COMPOSER_IGNORE_PLATFORM_REQ")


RULES = (
    packages_from_debian,
    composer_refusal,
    missing_extension,
    toolchain_too_old,
    toolchain_too_new,
)

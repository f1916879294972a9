"""PHP's releases, which come each November."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule

DEBIANS = "8.2"
PHP_TOOL = Tool(
    "php",
    "/opt/php",
    schedule(("7.3", "7.4", "8.0", "8.1", "8.2", "8.3", "8.4", "8.5"), date(2019, 3, 1), 365.25),
    spelling="php",
    version_files=(".php-version",),
    debian={DEBIANS: ("php-cli",)},
)

INTERPRETER = "php -d include_path=.:/usr/share/php"
"""Any PHP, able to load Debian's libraries and so its PHPUnit."""

# Debian's Composer runs only on Debian's PHP, so it is told which one to choose packages for.
PRELUDE = """\
export COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_NO_INTERACTION=1 COMPOSER_HOME=/tmp/composer COLUMNS=500
cp -r ~/.composer /tmp/composer 2>/dev/null || true
composer config --global platform.php "$(php -r 'echo PHP_VERSION;')"
"""


def package_of(extension: str) -> str:
    """Debian's name for an extension."""
    name = extension.removeprefix("pdo_")
    return f"php-{ {'sqlite': 'sqlite3', 'mysqli': 'mysql'}.get(name, name) }"

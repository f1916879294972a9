"""The pytest plugins that a suite can't do without."""

import re
from collections.abc import Iterator

from forkyard.ecosystems.python import jobs, lines
from forkyard.ecosystems.python.code import Code
from forkyard.ecosystems.python.declarations import Declarations, Job

_BY_SETTING = {
    r"--(no-)?cov": "pytest-cov",
    r"-n(\d*|auto|logical)$|--numprocesses|--dist\b": "pytest-xdist",
    r"(--)?timeout": "pytest-timeout",
    r"(--)?asyncio[-_]": "pytest-asyncio",
    r"--ds\b|--(reuse|create)-db|--no-?migrations|(?i:django_settings_module)": "pytest-django",
    r"--benchmark": "pytest-benchmark",
    r"--reruns": "pytest-rerunfailures",
    r"--(self-contained-)?html": "pytest-html",
    r"--(disable|allow)-(unix-)?socket": "pytest-socket",
    r"--randomly": "pytest-randomly",
    r"--random-order": "pytest-random-order",
    r"--doctest-(plus|rst)|doctest_plus": "pytest-doctestplus",
    r"--xdoctest": "xdoctest",
    r"--instafail": "pytest-instafail",
    r"--forked": "pytest-forked",
    r"--flake8": "pytest-flake8",
    r"--black": "pytest-black",
    r"--mypy$": "pytest-mypy",
    r"--mypy-": "pytest-mypy-plugins",
    r"--isort": "pytest-isort",
    r"--pep8": "pytest-pep8",
    r"--pycodestyle": "pytest-pycodestyle",
    r"--pydocstyle": "pytest-pydocstyle",
    r"--flakes": "pytest-flakes",
    r"--pylint": "pytest-pylint",
    r"--ruff": "pytest-ruff",
    r"--mpl": "pytest-mpl",
    r"--nbval": "nbval",
    r"--typeguard": "typeguard",
    r"env$": "pytest-env",
    r"mock_use_standalone_module": "pytest-mock",
}
"""By a pattern for the start of a pytest option or setting."""

_BY_USE = {
    r"mark\.asyncio\b": "pytest-asyncio",
    r"mark\.django_db\b": "pytest-django",
    r"\bmocker\.(patch|spy|Mock|MagicMock)": "pytest-mock",
    r"\bhttpx_mock\.add_": "pytest-httpx",
    r"\brequests_mock\.(get|post|register_uri)\(": "requests-mock",
}
"""By a pattern for the text of a test."""


_BY_NAME = {
    "pytest-asyncio": "asyncio event_loop unused_tcp_port unused_tcp_port_factory",
    "pytest-aiohttp": "aiohttp_client aiohttp_server aiohttp_unused_port",
    "pytest-benchmark": "benchmark",
    "pytest-datadir": "datadir shared_datadir",
    "pytest-dependency": "dependency",
    "pytest-django": "django_db db rf admin_client admin_user django_user_model transactional_db",
    "pytest-freezegun": "freezer freeze_time",
    "pytest-httpbin": "httpbin httpbin_secure",
    "pytest-httpserver": "httpserver",
    "pytest-httpx": "httpx_mock",
    "pytest-lazy-fixture": "lazy_fixture",
    "pytest-mock": "mocker class_mocker module_mocker session_mocker",
    "pytest-order": "order",
    "pytest-qt": "qtbot qapp",
    "pytest-recording": "vcr",
    "pytest-regressions": "data_regression file_regression num_regression",
    "pytest-rerunfailures": "flaky",
    "pytest-subprocess": "fp fake_process",
    "pytest-subtests": "subtests",
    "pytest-textual-snapshot": "snap_compare",
    "pytest-trio": "trio nursery autojump_clock",
    "pytest-xdist": "worker_id xdist_group",
    "anyio": "anyio anyio_backend",
    "faker": "faker",
    "pyfakefs": "fs",
    "requests-mock": "requests_mock",
    "respx": "respx respx_mock",
    "syrupy": "snapshot",
    "time-machine": "time_machine",
}
"""The fixtures and markers that each brings."""


def provider(word: str) -> str | None:
    """The plugin that an option, a setting, a fixture or a marker belongs to."""
    named = (plugin for plugin, names in _BY_NAME.items() if word in names.split())
    setting = (plugin for pattern, plugin in _BY_SETTING.items() if re.match(pattern, word))
    return next(named, None) or next(setting, None)


def needed(declared: Declarations, code: Code, job: Job | None) -> Iterator[tuple[str, str]]:
    """Each plugin, with the file that shows the need."""
    evidence = [(name, job.needs.source) for name in jobs.variables(job) if job]
    if settings := declared.pytest:
        words = [*settings.values, *settings.values.get("addopts", [])]
        evidence += [(word, settings.file.path) for word in words]
        for line in lines.clean(settings.values.get("required_plugins", [])):
            yield lines.name_of(line), settings.file.path
    for pattern, plugin in _BY_SETTING.items():
        yield from ((plugin, source) for word, source in evidence if re.match(pattern, word))
    for pattern, plugin in _BY_USE.items():
        if file := code.tests_mention(pattern):
            yield plugin, file.path

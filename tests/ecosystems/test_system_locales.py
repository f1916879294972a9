"""The rules for locales and time zones, in real builds."""

import pytest
from python_projects import build

pytestmark = pytest.mark.slow


@pytest.fixture
def rules(store, tmp_path):
    def applied(body):
        test = (
            f"import locale, os, pytest, zoneinfo\ndef test_other(): pass\ndef test_it():\n{body}"
        )
        files = {".python-version": "3.11", "tests/test_it.py": test}
        built = build(tmp_path, files, date="2024-06-01")
        assert built.tests.passed == 2, built.cause
        return [repair.rule for repair in built.repairs]

    return applied


def test_missing_locale(rules):
    assert rules(" locale.setlocale(locale.LC_ALL, 'de_DE.UTF-8')") == ["missing-locale"]


def test_a_skip_for_a_missing_locale(rules):
    body = (
        " try: locale.setlocale(locale.LC_ALL, 'tr_TR')\n"
        " except locale.Error: pytest.skip('Turkish locale not available')"
    )
    assert rules(body) == ["missing-locale"]


@pytest.mark.parametrize("body", [" zoneinfo.ZoneInfo('localtime')", " os.environ['TZ']"])
def test_missing_time_zone(rules, body):
    assert rules(body) == ["missing-time-zone"]

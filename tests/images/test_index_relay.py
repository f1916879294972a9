import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx2
import pytest
from origins import PASSWORD, serve, wheel
from uv import find_uv_bin

from forkyard.host.settings import Settings
from forkyard.images import index_relay
from forkyard.network.relay import on_loopback


@contextmanager
def relay(settings, **options):
    with index_relay.relay(settings, **options) as site, on_loopback(site) as url:
        yield f"{url}simple/"


@pytest.fixture
def site():
    with serve() as site:
        for version, year, fields in (
            ("1.0", 2019, {"requires_python": ">=2.7"}),
            ("2.0", 2021, {}),
            ("3.0", 2022, {"yanked": True}),
        ):
            name, time = f"demo-{version}-py3-none-any.whl", f"{year}-01-01T00:00:00Z"
            site.publish("demo", name, wheel("demo", version), time, **fields)
        yield site


@pytest.fixture
def settings(site):
    return Settings(index_url=f"{site.login_url}/simple/")


@pytest.fixture
def install(tmp_path):
    def install(url, *arguments):
        options = ["--no-config", "--no-cache", "--python", sys.executable, "--target", tmp_path]
        command = [find_uv_bin(), "pip", "install", *options, "--index-url", url, *arguments]
        subprocess.run(command, env={"HOME": str(tmp_path)}, check=True)
        return (tmp_path / f"{arguments[0]}.py").read_text()

    return install


def test_uv_installs_without_the_password(settings, install):
    with relay(settings) as url:
        assert "2.0" in install(url, "demo")


def test_uv_resolves_by_date(settings, install):
    with relay(settings) as url:
        assert "1.0" in install(url, "demo", "--exclude-newer=2020-01-01")


def test_files_without_times_stay_installable(site, settings, install):
    site.publish("undated", "undated-1-py3-none-any.whl", wheel("undated", "1"), None)
    with relay(settings) as url:
        assert install(url, "undated", "--exclude-newer=2020-01-01")


def test_html_for_old_pip(site, settings):
    with relay(settings) as url:
        page = httpx2.get(f"{url}Demo/").text
    assert 'data-requires-python="&gt;=2.7"' in page
    assert page.count("#sha256=") == 3
    assert page.count('data-yanked=""') == 1
    assert site.url not in page


def test_later_uploads_are_hidden_and_only_listed_files_served(settings):
    cutoffs = {"demo": datetime(2020, 1, 1, tzinfo=UTC)}
    with relay(settings, before=cutoffs.__getitem__) as url:
        assert "demo-2.0" not in httpx2.get(f"{url}DEMO/").text
        file = url.replace("/simple/", "/files/demo/demo-{}-py3-none-any.whl")
        assert httpx2.get(file.format("1.0")).content == wheel("demo", "1.0")
        assert httpx2.get(file.format("2.0")).status_code == 404
        assert httpx2.get(f"{url}nope/").status_code == 404
        assert httpx2.get(httpx2.URL(url).join("/guess/simple/demo/")).status_code == 404


def test_a_file_is_served_to_an_installer_that_has_its_listing_cached(settings):
    with relay(settings) as url:
        file = url.replace("/simple/", "/files/demo/demo-1.0-py3-none-any.whl")
        assert httpx2.get(file).content == wheel("demo", "1.0")


def test_a_refusal_is_reported_without_the_password(site, caplog):
    wrong = site.login_url.replace("user:", "other:")
    with relay(Settings(index_url=f"{wrong}/simple/")) as url:
        assert httpx2.get(f"{url}demo/").status_code == 502
    assert "401" in caplog.text
    assert PASSWORD not in caplog.text

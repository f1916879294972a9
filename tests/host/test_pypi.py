import os

import pytest
from origins import write

from forkyard.errors import InputError
from forkyard.host.pypi import indexes, public_index
from forkyard.host.settings import Settings
from forkyard.host.urls import redact

A, B, C = (f"https://{name}.example/simple" for name in "abc")


@pytest.fixture(autouse=True)
def _unconfigured(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


def test_nothing_configured():
    found = indexes(Settings())
    assert (found.urls, found.private) == ((), False)


def test_each_place_overrides_the_one_before(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(f"[global]\r\nindex_url = {A}\r\n", encoding="utf-16")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert indexes(Settings()).urls[0] == A
    write(tmp_path, {"uv.toml": f'[[index]]\nurl = "{B}"\ndefault = true\n'})
    assert indexes(Settings()).urls[0] == B
    monkeypatch.setenv("PIP_INDEX_URL", C)
    assert indexes(Settings()).urls[0] == C
    monkeypatch.setenv("UV_DEFAULT_INDEX", B)
    assert indexes(Settings()).urls[0] == B
    assert indexes(Settings(index_url=A)).urls == (A,)


def test_extra_indexes_follow_the_default(monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{A} {B}")
    assert indexes(Settings()).urls == (public_index(), A, B)


def test_a_named_index_takes_its_login_from_variables(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"our-own={A}")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "p/w")
    found = indexes(Settings())
    assert found.urls == ("https://me:p%2Fw@a.example/simple",)
    assert "me:" not in repr(found)


def test_what_is_private(tmp_path):
    write(tmp_path, {"netrc": "machine b.example login me password word\n"})
    assert not indexes(Settings(index_url=A)).private
    for url in (B, "https://token@a.example/", "file:///index", "/index"):
        assert indexes(Settings(index_url=url)).private


def test_malformed_configuration(tmp_path):
    with pytest.raises(InputError, match="not a URL"):
        indexes(Settings(index_url="https://me:p/w@a.example"))
    write(tmp_path, {"uv.toml": "index = 1"})
    with pytest.raises(InputError, match="malformed"):
        indexes(Settings())


def test_redaction():
    assert redact("at 'https://me:p@w@a.example/x?key=1'") == "at 'https://a.example/x'"
    assert redact("ssh://git:word@a.example/x") == "ssh://git@a.example/x"

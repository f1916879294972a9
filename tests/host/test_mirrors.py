import os

import pytest
from projects import write

import forkyard
from forkyard.host.mirrors import Mirror, configured
from forkyard.host.settings import Settings

URL = "https://mirror.example.org/repo"
BASIC = "Basic bWU6c2VjcmV0"
NPMRC = f"; a note\r\nregistry = {URL}/\r\n//mirror.example.org/:_authToken=${{SECRET}}"
CARGO = f'[source]\ncrates-io.replace-with = "m"\nm.registry = "sparse+{URL}/"'
MAVEN = f"""\
    <settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
      <servers><server><id>m</id><username>me</username><password>${{env.SECRET}}</password></server></servers>
      <mirrors>
        <mirror><id>other</id><mirrorOf>snapshots</mirrorOf><url>https://other.example.org</url></mirror>
        <mirror><id>m</id><mirrorOf>*, !local</mirrorOf><url> {URL}/ </url></mirror>
      </mirrors>
    </settings>"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "SECRET": "secret"})


@pytest.mark.parametrize(
    ("files", "name", "authorization"),
    [
        (
            {".npmrc": NPMRC},
            "npm",
            "Bearer secret",
        ),
        ({".npmrc": f"registry={URL}\n//other.example.org/:_authToken=secret"}, "npm", ""),
        (
            {".config/go/env": "GOPROXY=https://me:secret@mirror.example.org/repo,direct\n"},
            "go",
            BASIC,
        ),
        (
            {".cargo/config.toml": CARGO},
            "cargo",
            "",
        ),
        ({".m2/settings.xml": MAVEN}, "maven", BASIC),
        ({".bundle/config": f'---\nBUNDLE_MIRROR__ALL: "{URL}"\n'}, "rubygems", ""),
    ],
)
def test_each_clients_own_configuration(tmp_path, files, name, authorization):
    write(tmp_path, files)
    assert configured(Settings()) == {name: Mirror(URL, authorization)}


def test_what_cannot_be_used_is_left_to_the_client(tmp_path):
    write(
        tmp_path,
        {
            ".m2/settings.xml": "<",
            ".cargo/config.toml": "source = 1",
            ".config/go/env": "GOPROXY=off",
        },
    )
    assert configured(Settings()) == {}


def test_a_setting_wins(tmp_path):
    write(tmp_path, {".npmrc": f"registry={URL}"})
    assert configured(Settings(npm_mirror="/a b/{date}/")) == {
        "npm": Mirror("file:///a%20b/{date}")
    }
    with pytest.raises(forkyard.InputError, match="go_mirror"):
        configured(Settings(go_mirror="mirror.example.org"))

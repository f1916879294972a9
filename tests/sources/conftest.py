import itertools
import os

import pytest
from origins import serve

from forkyard.host.settings import Settings
from forkyard.sources.locate import locate


@pytest.fixture(autouse=True)
def _own_git_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    # A reference misread as HOST:PATH must fail here, and not reach for that host.
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")


@pytest.fixture
def find(tmp_path):
    def find(reference, rev=None, **settings):
        return locate(
            str(reference), rev=rev, cache=tmp_path / "cache", settings=Settings(**settings)
        )

    return find


@pytest.fixture
def stage(tmp_path):
    numbers = itertools.count()

    def stage(source):
        into = tmp_path / f"staged, as: {next(numbers)}"
        source.stage(into)
        return into

    return stage


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "My Project, v:2"
    folder.mkdir()
    return folder


@pytest.fixture
def site(tmp_path):
    with serve(tmp_path / "served") as site:
        yield site

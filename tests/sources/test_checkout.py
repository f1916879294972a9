import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from origins import JUNE_2020, PASSWORD, commit, everything, git, names, serve, write

from forkyard.errors import HostError, InputError


@pytest.fixture
def origin(site):
    folder = site.repositories / "team/demo"
    commit(folder, {"a.py": "1"})
    git(folder, "tag", "-a", "v1", "-m", "First")
    git(folder, "branch", "stable")
    commit(folder, {"a.py": "the later fix"}, date="2021-01-01T00:00:00Z")
    git(folder, "tag", "v2")
    return folder


@pytest.fixture
def url(site, origin):
    return f"{site.login_url}/git/team/demo"


def test_each_way_to_name_a_revision(origin, url, find):
    first = git(origin, "rev-parse", "stable")
    for rev in ("stable", "v1", first, first[:7], "HEAD~1", "origin/stable"):
        source = find(url, rev)
        assert (source.revision, source.date.timestamp()) == (first, JUNE_2020)
    assert find(url).revision == git(origin, "rev-parse", "main")


def test_history_stops_at_the_commit(origin, url, find, stage, tmp_path):
    source = find(url, "v1")
    tree = stage(source)
    assert source.name == "demo"
    assert git(tree, "describe") == git(tree, "tag") == "v1"
    assert "later fix" not in git(tree, "log", "--all", "-p")
    objects = git(tree, "cat-file", "--batch-all-objects", "--batch-check")
    assert git(origin, "rev-parse", "v2:a.py") not in objects
    assert not git(tree, "status", "--porcelain") + git(tree, "remote") + git(tree, "fsck")
    assert not {"hooks", "logs", "FETCH_HEAD"} & set(os.listdir(tree / ".git"))
    assert os.fsencode(tmp_path) not in everything(tree)
    assert PASSWORD.encode() not in everything(tmp_path / "cache") + repr(source).encode()


def test_the_users_credential_helper_is_used(site, origin, find, tmp_path):
    with pytest.raises(InputError, match="git clone"):
        find(f"{site.url}/git/team/demo")
    write(tmp_path, {"logins": f"{site.login_url}\n"})
    git(tmp_path, "config", "--global", "credential.helper", f"store --file {tmp_path}/logins")
    assert find(f"{site.url}/git/team/demo").revision


def test_an_scp_like_address(origin, find, monkeypatch):
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    monkeypatch.setenv("GIT_SSH_COMMAND", """sh -c 'eval "$2"' ssh""")
    assert find(f"git@localhost:{origin}").name == "demo"


def test_a_branch_moves_and_a_known_hash_needs_no_network(site, origin, url, find):
    old = find(url, "main")
    new = commit(origin, {"a.py": "3"})
    assert find(url, "main").revision == new
    site.requests.clear()
    assert find(url, old.revision).digest == old.digest
    assert not site.requests


def test_a_commit_on_no_branch(origin, url, find):
    proposed = commit(origin, {"a.py": "3"})
    git(origin, "update-ref", "refs/pull/1/head", proposed)
    git(origin, "reset", "-q", "--hard", "v2")
    assert find(url, proposed).revision == find(url, "pull/1/head").revision == proposed


def test_file_urls_and_bare_repositories_give_what_is_committed(origin, find, stage, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", origin, "a b.git")
    write(origin, {"new.py": ""})
    for reference in (origin.as_uri(), tmp_path / "a b.git", (tmp_path / "a b.git").as_uri()):
        assert names(stage(find(reference))) == {"a.py"}


def test_nested_submodules_with_relative_urls(site, origin, url, find, stage):
    commit(site.repositories / "other/inner", {"inner.py": ""})
    commit(middle := site.repositories / "team/middle", {"middle.py": ""})
    git(middle, "submodule", "-q", "add", "../../other/inner", "in ner")
    commit(middle, {})
    git(origin, "submodule", "-q", "add", "../middle", "middle")
    commit(origin, {})
    commit(middle, {"later.py": ""})
    for reference in (url, origin.as_uri()):
        tree = stage(find(reference))
        assert {"middle/middle.py", "middle/in ner/inner.py"} <= names(tree)
        assert "middle/later.py" not in names(tree)
        assert not git(tree, "status", "--porcelain")


def test_a_remote_repository_cant_name_a_local_one(origin, url, find, stage, tmp_path):
    commit(tmp_path / "private", {"notes": ""})
    git(origin, "submodule", "-q", "add", tmp_path / "private", "private")
    commit(origin, {})
    with pytest.raises(InputError, match="submodule private"):
        stage(find(url))


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files(origin, url, find, stage, tmp_path):
    git(origin, "lfs", "install", "--local")
    git(origin, "lfs", "track", "*.bin")
    commit(origin, {"big file.bin": "large" * 99999, "b.bin": "b", "empty.bin": ""})
    for reference in (url, origin, origin.as_uri()):
        tree = stage(find(reference))
        assert (tree / "big file.bin").read_text() == "large" * 99999
        assert not git(tree, "status", "--porcelain")
    assert PASSWORD.encode() not in everything(tmp_path / "cache")
    write(origin, {"b.bin": "c"})
    assert git(stage(find(origin)), "status", "--porcelain") == " M b.bin"


def test_fetches_at_once_and_after_a_kill(origin, url, find, tmp_path):
    with ThreadPoolExecutor() as pool:
        assert len({source.digest for source in pool.map(find, [url] * 4)}) == 1
    (heads,) = (tmp_path / "cache").glob("git/*/refs/heads")
    (heads / "main.lock").touch()
    assert commit(origin, {"a.py": "3"}) == find(url).revision


@pytest.mark.parametrize("rev", ["nope", "0" * 40, "a b", "v1..v2", "^v1", "v1:a.py"])
def test_an_unknown_revision(origin, url, find, rev):
    for reference in (url, origin):
        with pytest.raises(InputError, match="has no revision"):
            find(reference, rev)


def test_an_unknown_repository(url, find):
    with pytest.raises(InputError, match="not found") as caught:
        find(f"{url}-nope")
    assert PASSWORD not in str(caught.value)


def test_an_unreachable_server(find):
    with serve() as site:
        pass
    with pytest.raises(HostError, match="Can't fetch"):
        find(f"{site.login_url}/demo.git")

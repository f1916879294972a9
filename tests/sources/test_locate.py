import pytest
from origins import commit, member, tar, write

from forkyard.errors import HostError, InputError
from forkyard.sources.source import safe_name


@pytest.mark.parametrize("name", ["pypi:flask", "host:path", "-x"])
def test_an_existing_path_wins(name, tmp_path, find, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {f"{name}/a.py": ""}))
    assert find(name).reference == str(tmp_path.resolve() / name)


@pytest.mark.parametrize(
    "reference",
    ["", "nope", "./a:b", "a b:c", "notes:v2", "-ux:y", "ext::true", "file:///nope", "a\0"],
)
def test_a_missing_path(reference, find):
    with pytest.raises(InputError, match="no file or folder"):
        find(reference)


def test_an_empty_folder(project, find):
    with pytest.raises(InputError, match="no project"):
        find(project)


def test_revisions_that_cant_apply(project, find):
    with pytest.raises(InputError, match="not a revision"):
        find(project, "--all")
    with pytest.raises(InputError, match="not in a git repository"):
        find(project, "main")
    with pytest.raises(InputError, match="only to git"):
        find("pypi:demo", "main")


def test_only_repositories_need_git(project, find, stage, tmp_path, monkeypatch):
    commit(project, {"a.py": ""})
    (tmp_path / "demo.tgz").write_bytes(tar(member("a.py")))
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    stage(find(tmp_path / "demo.tgz"))
    stage(find(write(tmp_path / "plain", {"a.py": ""})))
    with pytest.raises(HostError, match="Install git"):
        find(project)


@pytest.mark.parametrize(("title", "name"), [("_My App!", "my-app"), ("日本", "project")])
def test_names(title, name):
    assert safe_name(title) == name

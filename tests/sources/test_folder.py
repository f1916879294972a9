import os
import shutil
from datetime import UTC, datetime

import pytest
from origins import JUNE_2020, commit, everything, git, names, write

from forkyard.errors import InputError
from forkyard.recipes.recipe import MTIME

COMMITTED = datetime.fromtimestamp(JUNE_2020, UTC)


def status(tree):
    return set(git(tree, "status", "--porcelain").splitlines())


def snapshot(folder):
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def test_uncommitted_changes_are_staged_and_show_as_such(project, find, stage):
    head = commit(project, {"a.py": "1", "gone.py": "", "same.py": "", ".gitignore": "*.log\n"})
    write(project, {"a.py": "2", "new.py": "", "x.log": "", "env/pyvenv.cfg": "", "env/x": ""})
    (project / "gone.py").unlink()
    source = find(project)
    tree = stage(source)
    assert (source.name, source.revision) == ("my-project-v-2", head)
    assert names(tree) == {"a.py", "same.py", "new.py", ".gitignore"}
    assert status(tree) == {" M a.py", " D gone.py", "?? new.py"}
    assert (tree / "a.py").stat().st_mtime == MTIME


def test_the_folder_is_not_written_and_its_programs_are_not_run(project, find, stage, tmp_path):
    commit(project, {"a.py": "1", ".gitattributes": "* filter=x\n"})
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "core.pager"):
        git(project, "config", key, f"touch {tmp_path}/ran; cat")
    os.utime(project / "a.py")
    before = snapshot(project)
    stage(find(project))
    stage(find(project, "HEAD"))
    assert snapshot(project) == before
    assert not (tmp_path / "ran").exists()


def test_the_index_is_fresh_in_a_copy(project, find, stage, tmp_path):
    commit(project, {"a.py": "1\n"})
    copy = shutil.copytree(stage(find(project)), tmp_path / "copy")
    write(tmp_path, {"fix": "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\n"})
    git(copy, "apply", "--index", tmp_path / "fix")


def test_the_digest_follows_content_modes_and_tags_but_not_times(project, find):
    commit(project, {"a.py": "1"})
    digests = [find(project).digest]
    os.utime(project / "a.py", (1, 1))
    assert find(project).digest == digests[0]
    for change in (
        lambda: write(project, {"a.py": "2"}),
        lambda: (project / "a.py").chmod(0o755),
        lambda: git(project, "tag", "v1"),
    ):
        change()
        digests.append(find(project).digest)
    assert len(set(digests)) == 4


def test_only_a_changed_manifest_moves_the_date(project, find):
    commit(project, {"a.py": "1", "setup.py": "1"})
    write(project, {"a.py": "2"})
    assert find(project).date == COMMITTED
    write(project, {"setup.py": "2"})
    os.utime(project / "setup.py", (1.7e9, 1.7e9))
    source = find(project)
    assert source.date.timestamp() == 1.7e9
    assert "setup.py" in source.date_source


def test_a_plain_folder_leaves_out_litter_and_follows_no_link(project, find, stage, tmp_path):
    litter = ["__pycache__/a.pyc", ".tox/x", "any/pyvenv.cfg", "state/index"]
    write(project, dict.fromkeys(["a.py", "caf\udce9.txt", *litter], ""))
    (project / "link").symlink_to(write(tmp_path / "outside", {"secret": ""}))
    (project / "empty").mkdir()
    os.mkfifo(project / "pipe")
    tree = stage(find(project, home=str(project / "state")))
    assert names(tree) == {"a.py", "caf\udce9.txt", "link"}
    assert (tree / "link").is_symlink()
    assert (tree / "empty").is_dir()


def test_a_tracked_folder_replaced_by_a_link_is_not_followed(project, find, stage, tmp_path):
    commit(project, {"data/secret": "", "a.py": ""})
    shutil.rmtree(project / "data")
    (project / "data").symlink_to(write(tmp_path / "outside", {"secret": "private"}))
    assert names(stage(find(project))) == {"a.py", "data"}


def test_an_unpacked_release_keeps_its_date_inside_another_repository(project, find, stage):
    commit(project, {".gitignore": "*\n!.gitignore\n"}, date="2024-01-01T00:00:00Z")
    release = write(project / "demo-1.0", {"PKG-INFO": "", "edited.py": ""})
    os.utime(release / "PKG-INFO", (JUNE_2020, JUNE_2020))
    source = find(release)
    assert source.date == COMMITTED
    assert names(stage(source)) == {"PKG-INFO", "edited.py"}


def test_a_subfolder_has_its_own_files_and_the_commits_date(project, find, stage):
    commit(project, {"top.py": "", "lib/setup.py": "1", ".gitignore": "*.log\n"})
    write(project, {"lib/new.py": "", "lib/x.log": ""})
    source = find(project / "lib")
    assert source.date == COMMITTED
    assert sorted(os.listdir(stage(source))) == ["new.py", "setup.py"]
    assert os.listdir(stage(find(project / "lib", "HEAD"))) == ["setup.py"]


def test_a_repository_without_commits(project, find, stage):
    git(write(project, {"a.py": "", ".gitignore": "*.log\n", "x.log": ""}), "init", "-q")
    source = find(project)
    assert source.revision is None
    assert sorted(os.listdir(stage(source))) == [".gitignore", "a.py"]


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none"], ["--shared"]])
def test_incomplete_clones(project, find, stage, tmp_path, options):
    commit(project, {"a.py": "1"})
    head = commit(project, {"a.py": "2"})
    git(project, "config", "uploadpack.allowFilter", "true")
    origin = shutil.copytree(project, tmp_path / "origin")
    git(
        tmp_path, "clone", "-q", *options, origin if "--shared" in options else origin.as_uri(), "c"
    )
    for rev in (None, "HEAD"):
        tree = stage(find(tmp_path / "c", rev))
        assert git(tree, "log", "--format=%H").startswith(head)
        assert not status(tree)
        assert os.fsencode(tmp_path) not in everything(tree)


def test_a_worktree(project, find, stage, tmp_path):
    first = commit(project, {"a.py": "1"})
    commit(project, {"a.py": "2"})
    git(project, "worktree", "add", "-q", tmp_path / "old", first)
    tree = stage(find(tmp_path / "old"))
    assert git(tree, "log", "--all", "--format=%H") == first
    assert not status(tree)


def test_submodules_with_their_changes_or_at_a_revision(project, find, stage, tmp_path):
    commit(tmp_path / "lib", {"lib.py": "1"})
    commit(project, {"a.py": ""})
    git(project, "submodule", "-q", "add", "../lib", "vendor/lib")
    commit(project, {})
    shutil.rmtree(tmp_path / "lib")
    write(project, {"vendor/lib/lib.py": "2"})
    tree = stage(find(project))
    assert status(tree / "vendor/lib") == {" M lib.py"}
    git(project, "submodule", "-q", "deinit", "--all", "--force")
    assert not status(stage(find(project)))
    tree = stage(find(project, "HEAD"))
    assert (tree / "vendor/lib/lib.py").read_text() == "1"
    assert not status(tree)


def test_a_checkout_with_windows_line_ends_is_clean(project, find, stage):
    commit(project, {"setup.py": "1\n"})
    git(project, "config", "core.autocrlf", "true")
    write(project, {"setup.py": "1\r\n"})
    source = find(project)
    assert source.date == COMMITTED
    assert not git(stage(source), "diff")


def test_a_repository_of_another_user(project, find, stage, monkeypatch):
    head = commit(project, {"a.py": ""})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    source = find(project)
    assert source.revision == head
    assert names(stage(source)) == {"a.py"}


def test_a_change_after_locating_is_refused(project, find, tmp_path):
    source = find(write(project, {"a.py": "1"}))
    write(project, {"a.py": "22"})
    with pytest.raises(InputError, match="changed while"):
        source.stage(tmp_path / "tree")
    assert not (tmp_path / "tree").exists()


def test_limits(project, find):
    with pytest.raises(InputError, match="MAX_SOURCE_FILES"):
        find(write(project, {"a": "", "b": ""}), max_source_files=1)


def test_a_worktree_whose_repository_is_gone(project, find, stage, tmp_path):
    write(project, {"a.py": "", ".git": f"gitdir: {tmp_path}/gone\n"})
    assert os.listdir(stage(find(project))) == ["a.py"]

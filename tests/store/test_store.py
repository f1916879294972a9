import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from commandline import cli, refusal

import forkyard
from forkyard.store.collection import collect
from forkyard.store.index import FORMAT


def seal(workspace, files):
    root = workspace.new_path()
    root.mkdir()
    for name, content in files.items():
        (root / name).write_text(content)
    return workspace.store.layers / workspace.seal(root, mtime=0)


def test_equal_trees_are_one_layer_and_equal_files_one_inode(empty_store):
    with empty_store.workspace() as workspace:
        first = seal(workspace, {"a": "same", "b": "same", "c": "one"})
        second = seal(workspace, {"a": "same", "c": "two"})
        assert seal(workspace, {"c": "two", "a": "same"}) == second
        assert (first / "a").samefile(second / "a")
        assert not (first / "a").samefile(first / "b")
        assert (first / "c").read_text() == "one"


def test_a_borrowed_file_has_one_digest_however_often_it_is_sealed(empty_store):
    def borrow(workspace, file):
        (root := workspace.new_path()).mkdir()
        (root / "large").hardlink_to(file)
        return workspace.store.layers / workspace.seal(root, mtime=0)

    cached = empty_store.cache("uv") / "large"
    for content in ("a" * 2**18, "b" * 2**18):  # The second is likely to get the first's inode.
        cached.write_text(content)
        with empty_store.workspace() as workspace:
            first, again = borrow(workspace, cached), borrow(workspace, cached)
            assert first == again == seal(workspace, {"large": content})
        cached.unlink()
        empty_store.delete(first)
    collect(empty_store)
    assert not os.listdir(empty_store.pool)


def test_writing_a_shared_file_changes_no_layer(own_store):
    with forkyard.Sandbox() as box:
        box.run("echo old >/f")
        box.snapshot("one")
        box.run("touch /other")
        box.snapshot("two")
    with forkyard.Sandbox("one") as one, forkyard.Sandbox("two") as two:
        one.run("echo new >>/f; chmod 0 /f")
        assert two.run("stat -c '%a %h' /f; cat /f").stdout == "644 2\nold\n"


def test_gc_takes_only_what_nothing_uses(own_store):
    pooled = set(os.listdir(own_store.pool))
    with forkyard.Sandbox() as box:
        box.run("mkdir /d; echo kept >/d/f; chown -R 7 /d; chmod 0 /d")
        box.snapshot("named")
    assert collect(own_store).layers == 0
    with forkyard.Sandbox("named") as box:
        own_store.index.untag("named")
        assert collect(own_store).layers == 0
        assert box.read("/d/f") == b"kept\n"
    assert collect(own_store).layers == 1
    assert set(os.listdir(own_store.pool)) == pooled


def test_downloads_stay_while_something_runs(empty_store):
    download = empty_store.cache("sources") / "file"
    download.touch()
    with empty_store.workspace():
        collect(empty_store, downloads=True)
    collect(empty_store)
    assert download.exists()
    collect(empty_store, downloads=True)
    assert not download.exists()


def test_a_full_disk_is_named_and_loses_nothing(own_store, tmp_path):
    script = """
        mount -t tmpfs -o size=200m tmpfs "$1"
        cp -r --preserve=mode,links "$FORKYARD_HOME"/. "$1"
        export FORKYARD_HOME="$1"
        "$0" -m forkyard run base --save big -- sh -c 'head -c 70M /dev/urandom >/f' || echo $?
        "$0" -m forkyard run base --save small -- touch /f
        ls "$1/work"
        "$0" -m forkyard ls
    """
    argv = ["unshare", "-Urm", "sh", "-ec", script, sys.executable, tmp_path]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert [line.split()[0] for line in done.stdout.splitlines()] == [
        "125",
        "NAME",
        "base",
        "small",
    ]
    assert done.stderr.startswith("forkyard: The disk is full.\nFree some space")


def test_a_later_format_is_refused_untouched(empty_store):
    empty_store.index.entries()
    path = empty_store.home / "index.sqlite"
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    (empty_store.work / "of-a-later-kind").mkdir()
    before = path.read_bytes()
    assert "Upgrade forkyard" in refusal(cli("gc", FORKYARD_HOME=empty_store.home), 125)
    assert path.read_bytes() == before and os.listdir(empty_store.work) == ["of-a-later-kind"]


def test_a_spoiled_index_is_named(empty_store):
    (empty_store.home / "index.sqlite").write_text("not a database " * 100)
    with pytest.raises(forkyard.HostError, match=r"index\.sqlite"):
        empty_store.index.entries()


def test_a_folder_with_other_files_is_not_taken_for_a_store(tmp_path):
    (tmp_path / "work/thesis").mkdir(parents=True)
    assert "FORKYARD_HOME" in refusal(cli("gc", FORKYARD_HOME=tmp_path))
    assert [path.name for path in tmp_path.rglob("*")] == ["work", "thesis"]

import os

import pytest
from python_projects import write

from forkyard.ecosystems.tree import SIZE_LIMIT, Tree
from forkyard.errors import InputError


def test_finds_any_letter_case_and_prefers_the_exact_one(tmp_path):
    tree = Tree(write(tmp_path, {"Req/Base.TXT": "a", "X": "upper", "x": "lower"}))
    assert tree.file("req/base.txt").path == "Req/Base.TXT"
    assert [file.path for file in tree.files("req/*.txt")] == ["Req/Base.TXT"]
    assert tree.file("x").text() == "lower"


def test_nothing_outside_exists(tmp_path):
    write(tmp_path, {"outside/a.txt": "", "tree/real.txt": "text"})
    root = tmp_path / "tree"
    (root / "file.txt").symlink_to(tmp_path / "outside/a.txt")
    (root / "folder").symlink_to("../outside")
    (root / "loop.txt").symlink_to("loop.txt")
    (root / "inner.txt").symlink_to("real.txt")
    os.mkfifo(root / "pipe.txt")
    tree = Tree(root)
    assert tree.file("../outside/a.txt") is tree.file(str(tmp_path / "outside/a.txt")) is None
    assert [file.path for file in tree.files("*.txt", "*/*.txt")] == ["inner.txt", "real.txt"]
    assert [file.path for file in tree.walk(lambda *_: False)] == ["real.txt"]


def test_a_folder_reaches_the_rest_of_its_tree(tmp_path):
    tree = Tree(write(tmp_path, {"a/b.txt": "", "c.txt": ""}))
    assert tree.folder("a").file("../c.txt").path == "c.txt"


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)
    with pytest.raises(InputError, match="big is larger"):
        Tree(tmp_path).file("big").text()

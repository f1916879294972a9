"""Fork, snapshot, flatten and diff, held against a dictionary that stands for a file tree."""

import posixpath
import random

import pytest

import forkyard
from forkyard.sandbox import writable
from forkyard.store import workspace

pytestmark = pytest.mark.slow

LIST = r"""find /w -mindepth 1 -printf '%p %y %m ' \( -type f -exec cat {} \; -o -printf %l \) \
    -printf '\n'"""
PATHS = [f"/w/{a}{b}{c}" for a in "ab" for b in ("", "/c", "/d") for c in ("", "/e")]


class Model:
    """A sandbox beside what it should hold: for each path, its type, mode and content."""

    def __init__(self, box, tree, stored):
        self.box, self.tree, self.stored = box, dict(tree), stored

    def change(self, rng):
        path, other = rng.sample(PATHS, 2)
        word = f"{rng.getrandbits(16):04x}"
        kind, mode, content = self.tree.get(path, (None, None, None))
        action = rng.choice(
            ["write", "write", "folder", "folder", "link", "remove", "mode", "move"]
        )
        if not self.has_folder_for(path):
            return
        if action == "write" and kind == "f":
            self.do(f"printf {word} >{path}", {path: (kind, mode, word)})
        elif action == "write":
            self.replace(path, f"printf {word} >{path}", {path: ("f", "644", word)})
        elif action == "folder":
            self.replace(path, f"mkdir {path}", {path: ("d", "755", "")})
        elif action == "link":
            self.replace(path, f"ln -s {word} {path}", {path: ("l", "777", word)})
        elif action == "remove":
            self.replace(path, "true", {})
        elif action == "mode" and kind in ("f", "d"):
            mode = rng.choice(["0", "700", "644"])
            self.do(f"chmod 00{mode} {path}", {path: (kind, mode, content)})
        elif action == "move" and kind and self.can_move(path, other):
            moved = {other + name[len(path) :]: self.tree.pop(name) for name in self.under(path)}
            self.replace(other, f"mv -T {path} {other}", moved)

    def has_folder_for(self, path):
        folder = posixpath.dirname(path)
        return folder == "/w" or self.tree.get(folder, "-")[0] == "d"

    def can_move(self, path, other):
        nested = other.startswith(f"{path}/") or path.startswith(f"{other}/")
        return self.has_folder_for(other) and not nested and path != other

    def under(self, path):
        return [name for name in self.tree if f"{name}/".startswith(f"{path}/")]

    def replace(self, path, command, entries):
        for name in self.under(path):
            del self.tree[name]
        self.do(f"rm -rf {path} && {command}", entries)

    def do(self, command, entries):
        assert self.box.run(command) == forkyard.Result(0, "", ""), command
        self.tree |= entries

    def check(self):
        listed = self.box.run(LIST)
        rows = (line.split(" ") for line in listed.stdout.splitlines())
        assert ({path: tuple(rest) for path, *rest in rows}, listed.stderr) == (self.tree, "")
        old, new = self.stored, self.tree
        expected = {
            (path, "added" if path not in old else "modified" if path in new else "deleted")
            for path in old | new
            if old.get(path) != new.get(path)
        }
        assert sorted((each.path, each.kind) for each in self.box.diff()) == sorted(expected)


@pytest.mark.parametrize("seed", range(6))
def test_every_way_to_copy_a_sandbox_keeps_its_tree(store, name, seed, monkeypatch):
    rng = random.Random(seed)
    # So that mirrors are made and merged, and stacks flattened, all the time.
    monkeypatch.setattr(writable, "SMALL", [0, 3, 6][seed % 3] * 40_000)
    monkeypatch.setattr(writable, "MAX_MIRRORS", 3)
    monkeypatch.setattr(workspace, "MAX_LAYERS", 5)
    with forkyard.Sandbox() as first:
        first.run("mkdir /w")
        first.snapshot(name)
    models = [Model(forkyard.Sandbox(name), {}, {})]
    for _ in range(70):
        model = rng.choice(models)
        for _ in range(rng.randrange(8)):
            model.change(rng)
        action = rng.choices(["fork", "snapshot", "reset"], [24, 2, 1])[0]
        if action == "fork":
            models.append(Model(model.box.fork(), model.tree, model.stored))
        elif action == "snapshot":
            saved = forkyard.Sandbox(model.box.snapshot(name))
            models.append(Model(saved, model.tree, dict(model.tree)))
        else:
            model.box.reset()
            model.tree = dict(model.stored)
        model.check()
        models[-1].check()
        if len(models) > 2:
            leaving = models.pop(rng.randrange(3))
            leaving.check()
            leaving.box.close()
    for model in models:
        model.box.close()

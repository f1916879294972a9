import random

import pytest

import forkyard
from forkyard.store import workspace

LISTING = (
    "find /w /etc/apt \\( -type f -printf '%p %m %U %s %T@ ' -exec cat {} \\; -printf '\\n' \\)"
    " -o -printf '%p %y %m %U %l\\n' | sort"
)


def test_a_snapshot_has_the_state_of_that_moment(store, name):
    with forkyard.Sandbox(variables={"TOKEN": "lent", "HOME": "/lent"}) as box:
        box.run("cd /usr; export MODE=fast; echo 1 >/f; ln /f /g; truncate -s 1G /sparse")
        digest = box.snapshot(name)
        assert box.run("echo 2 >/f; cat /f").stdout == "2\n"
    with forkyard.Sandbox(digest[:12]) as copy:
        result = copy.run("pwd; echo $MODE $TOKEN $HOME; cat /f; test /f -ef /g && du /sparse")
    assert result.stdout == "/usr\nfast /root\n1\n0\t/sparse\n"


def test_what_the_network_borrows_is_not_saved(store, name):
    with forkyard.Sandbox(network="host") as box:
        box.run("true")
        box.snapshot(name)
    base, saved = (store.index.find(each).environment for each in ("base", name))
    assert saved.variables == base.variables
    assert list((store.layers / saved.layers[-1]).iterdir()) == []


@pytest.mark.parametrize("bad", ["a/b", "", "..", "-x", "a b", "base"])
def test_a_bad_name_is_refused(box, bad):
    with pytest.raises(forkyard.InputError, match="name"):
        box.snapshot(bad)


@pytest.mark.parametrize("seed", range(2))
def test_a_chain_of_snapshots_keeps_every_change(store, name, seed, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_LAYERS", 7)  # So that the chain is flattened often.
    rng = random.Random(seed)
    paths = ["/w/a", "/w/b", "/w/a/c", "/w/a/c/d", "/w/b/e", "/etc/apt/apt.conf.d", "/etc/apt/x"]
    changes = [
        "mkdir -p {0}",
        "echo {2} >{0}",
        "rm -rf {0}",
        "rm -rf {0}; mkdir {0}",
        "ln -sT {2} {0}",
        "mv -T {0} {1}",
        "chmod 0 {0}",
        "chown -h 7 {0}",
    ]
    current, expected = "base", None
    for _ in range(12):
        with forkyard.Sandbox(current) as box:
            assert expected in (None, box.run(LISTING))
            for _ in range(6):
                box.run(rng.choice(changes).format(*rng.sample(paths, 2), rng.random()))
            expected = box.run(LISTING)
            box.snapshot(current := name)
    assert len(store.index.find(name).environment.layers) <= 7


@pytest.mark.slow
def test_the_deepest_stack_mounts(own_store):
    current = "base"
    for number in range(workspace.MAX_LAYERS + 1):
        with forkyard.Sandbox(current) as box:
            box.write(f"/n/{number}", b"")
            box.snapshot(current := "deep")
    with forkyard.Sandbox("deep") as box:
        assert len(box.run("ls /n").stdout.split()) == workspace.MAX_LAYERS + 1


def test_a_digest_outlasts_its_name(box, name):
    box.write("/f", b"first")
    first = box.snapshot(name)
    box.write("/f", b"second")
    box.snapshot(name)
    with forkyard.Sandbox(first) as old, forkyard.Sandbox(name) as new:
        assert (old.read("/f"), new.read("/f")) == (b"first", b"second")


def test_mount_points_are_not_saved(store, name, tmp_path):
    mounts = [forkyard.Mount(tmp_path, "/a/b/c"), forkyard.Mount(__file__, "/lib/d/file")]
    with forkyard.Sandbox(mounts=mounts) as box:
        box.run("touch /a/own")
        box.snapshot(name)
    with forkyard.Sandbox(name) as copy:
        assert copy.run("find /a /usr/lib/d").stdout.split() == ["/a", "/a/own"]


def test_a_deep_tree_is_saved(box, name):
    path = "/d" * 1200 + "/f"
    box.run(f"mkdir -p {path[:-2]}; echo deep >{path}")
    with forkyard.Sandbox(box.snapshot(name)) as copy:
        assert copy.read(path) == b"deep\n"


def test_a_variable_that_is_not_text_is_refused(box, name):
    box.run(r"export A=$'\xff'")
    with pytest.raises(forkyard.InputError, match="UTF-8"):
        box.snapshot(name)


def test_saving_no_change_twice_leaves_running_sandboxes_whole(box, name):
    with forkyard.Sandbox(box.snapshot(name)) as running:
        box.snapshot(name)
        assert "usr" in running.run("ls /").stdout


def test_a_saved_file_has_one_link(box, name):
    box.run("echo $RANDOM$RANDOM >/f; truncate -s 100G /holes")
    with forkyard.Sandbox(box.snapshot(name)) as copy:
        assert copy.run("gzip /f; stat -c %s /holes") == forkyard.Result(0, f"{100 * 2**30}\n", "")

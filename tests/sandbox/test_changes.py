import pytest
from msgspec.structs import replace

import forkyard
from forkyard.images import apt

PROJECT = r"""
mkdir /testbed; cd /testbed; git init -q
seq 20 >code.py; echo old >gone; echo 1 >tool; echo 1 >tracked.log; printf 'a\r\n' >crlf
echo '*.log' >.gitignore; git add -f .; git -c user.name=a -c user.email=a@b commit -qm first
echo uncommitted >>code.py; echo stray >untracked
"""
LISTING = "find . -name .git -prune -o ! -type d -printf '%p %m %l ' -exec md5sum {} + | sort"


@pytest.fixture(scope="module")
def project(store, base):
    if not store.index.find("with-git"):
        with store.workspace() as workspace:
            layer, _ = apt.install(store, workspace, base, ["git"])
            store.index.tag("with-git", replace(base, layers=(*base.layers, layer)))
    with forkyard.Sandbox("with-git") as box:
        assert box.run(PROJECT).exit_code == 0
        box.snapshot("test-project")
    yield "test-project"
    store.index.untag("test-project")


def test_diff_names_each_change(box):
    box.run("mkdir /n; echo >/n/f; echo >>/etc/issue; chmod 700 /srv; rm -r /etc/skel")
    changes = box.diff()
    assert (changes[0].path, changes[0].kind) == ("/etc/issue", "modified")
    assert [(change.path, change.kind) for change in changes[1:] if "skel/" not in change.path] == [
        ("/etc/skel", "deleted"),
        ("/n", "added"),
        ("/n/f", "added"),
        ("/srv", "modified"),
    ]
    assert [c.kind for c in changes if c.path == "/etc/skel/.bashrc"] == ["deleted"]


def test_what_was_only_touched_or_put_back_is_no_change(box):
    box.run("touch /etc/issue; mv /etc/passwd /p; cp /p /etc/passwd; rm /p")
    assert box.diff() == []


def test_diff_takes_any_name_and_any_number(box):
    box.run(r"mkdir /n; cd /n; touch $'\xff\n' $(seq -f 'a-rather-long-name-%g' 5000)")
    changes = box.diff()
    assert (len(changes), changes[-1].path) == (5002, "/n/\udcff\n")


@pytest.mark.parametrize("large", ["", "head -c 9M /dev/zero >/large;"])
def test_a_patch_makes_the_same_tree(project, large):
    edit = rf"""{large} sed -i s/7/seven/ code.py; rm gone untracked; chmod +x tool
        printf '\0\1' >binary; ln -s code.py link; mkdir d; printf '\xe9' >'d/é x'
        echo 2 >tracked.log; printf 'b\r\n' >>crlf"""
    with forkyard.Sandbox(project) as box, forkyard.Sandbox(project) as fresh:
        assert box.patch() == b""
        box.run(edit)
        assert fresh.run("git apply", stdin=box.patch()).exit_code == 0
        assert fresh.run(LISTING) == box.run(LISTING)


@pytest.mark.parametrize(
    "edit",
    [
        "rm -r d; ln -s /etc d",
        "rm -r d; echo >d",
        "rm -r d tool; mkdir d tool; echo >d/other; echo >tool/inside",
        "echo >'*'; echo >:x; echo >./-n; echo >$'\\xff'; rm ignored.log",
        "touch $(seq 600)",
    ],
)
def test_a_patch_takes_any_change_of_shape(project, name, edit):
    with forkyard.Sandbox(project) as box:
        box.run("mkdir d; echo 1 >d/file; echo >ignored.log")
        box.snapshot(name)
    with forkyard.Sandbox(name) as box, forkyard.Sandbox(name) as fresh:
        box.run(edit)
        assert fresh.run("git apply", stdin=box.patch()).exit_code == 0
        listing = f"rm -f ignored.log; {LISTING}"
        assert fresh.run(listing) == box.run(listing)


def test_a_patch_leaves_out_what_git_ignores_and_disturbs_nothing(project):
    with forkyard.Sandbox(project) as box:
        box.run("echo new >new.py; echo >build.log; echo >/elsewhere")
        before = box.diff()
        patch = box.patch()
        assert patch.startswith(b"diff --git a/new.py b/new.py") and patch.count(b"diff --") == 1
        assert box.diff() == before


@pytest.mark.parametrize(
    "meddling",
    [
        "git -c user.name=a -c user.email=a@b commit -qam second",
        "rm -rf .git",
        "git config diff.noprefix true; git update-index --assume-unchanged tool",
        "echo 'exit 0' >/usr/bin/git",
    ],
)
def test_a_patch_does_not_depend_on_the_sandboxs_git(project, meddling):
    with forkyard.Sandbox(project) as box:
        box.run("echo 2 >tool")
        honest = box.patch()
        box.run(meddling)
        assert box.patch() == honest and b"-1\n+2\n" in honest


def test_a_patch_of_a_removed_project_deletes_every_file(project):
    with forkyard.Sandbox(project) as box:
        box.run("cd /; rm -rf /testbed")
        assert box.patch().count(b"deleted file") == 7


def test_a_patch_takes_git(box):
    with pytest.raises(forkyard.InputError, match="takes git"):
        box.patch()


@pytest.mark.parametrize(
    "commit", ["", "git add .; git -c user.name=a -c user.email=a@b commit -m a"]
)
def test_a_new_repository_in_the_project_is_plain_files(project, commit):
    with forkyard.Sandbox(project) as box:
        box.run(f"git init nested; cd nested; echo text >f; {commit}")
        patch = box.patch()
    assert patch.startswith(b"diff --git a/nested/f ") and patch.count(b"diff --") == 1


def test_a_mount_is_in_no_patch(project):
    with forkyard.Sandbox(project, mounts=[forkyard.Mount(__file__, "/testbed/a/key")]) as box:
        assert box.patch() == b""


def test_a_patch_can_reach_back_past_a_snapshot(project, name):
    with forkyard.Sandbox(project) as box:
        box.run("echo 2 >tool")
        with forkyard.Sandbox(box.snapshot(name)) as resumed:
            assert (resumed.patch(), resumed.patch(since=project)) == (b"", box.patch())

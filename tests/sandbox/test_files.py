import pytest

import forkyard
from forkyard import Mount


def test_write_makes_folders_and_replaces_content(box):
    box.write("/a b/c,d:e/f", b"a long first version")
    box.write("/a b/c,d:e/f", b"\0\xff")
    box.run("cd '/a b'")
    assert box.read("c,d:e/f") == b"\0\xff"


def test_file_calls_raise_the_usual_errors(box):
    box.run("mkfifo /fifo")
    with pytest.raises(FileNotFoundError, match="/missing"):
        box.read("/missing")
    with pytest.raises(IsADirectoryError):
        box.read("/etc")
    with pytest.raises(NotADirectoryError):
        box.write("/etc/passwd/x", b"")
    for endless in ("/fifo", "/dev/zero"):
        with pytest.raises(OSError, match="Not a regular file"):
            box.read(endless)


def test_links_resolve_inside(box, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("host")
    box.run(f"mkdir -p {tmp_path}; ln -s ../../..{canary} /link")
    box.write("/link", b"inside")
    assert (box.read(str(canary)), canary.read_text()) == (b"inside", "host")


@pytest.mark.parametrize("path", ["/proc/self/exe", "/proc/1/environ", "/proc/self/maps"])
def test_file_calls_do_not_show_pid_1s_own_files(box, path):
    with pytest.raises(OSError):
        box.read(path)


def test_changes_are_private_and_discarded(box):
    box.run("rm /etc/passwd; touch /new")
    with forkyard.Sandbox() as other:
        assert other.run("test -e /etc/passwd -a ! -e /new").exit_code == 0


def test_mounts(store, tmp_path):
    folder = tmp_path / "a, b: c"
    folder.mkdir()
    (folder / "file").write_text("host")
    mounts = [Mount(folder, "/rw"), Mount(folder, "/ro", True), Mount(folder / "file", "/lib/f")]
    with forkyard.Sandbox(mounts=mounts) as box:
        assert box.run("echo new >/rw/new; cat /usr/lib/f /ro/new").stdout == "hostnew\n"
        assert "Read-only" in box.run("touch /ro/other").stderr
    assert sorted(path.name for path in folder.iterdir()) == ["file", "new"]


@pytest.mark.parametrize("inside", ["relative", "/", "/etc/passwd"])
def test_a_bad_mount_is_refused(store, tmp_path, inside):
    with pytest.raises(forkyard.InputError, match="mount"):
        forkyard.Sandbox(mounts=[Mount(tmp_path, inside)])

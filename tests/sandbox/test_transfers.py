import os

import pytest

import forkyard


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "a folder"
    (root / "sub/empty").mkdir(parents=True)
    (root / "sub/tool").write_text("#!/bin/sh\necho ran")
    (root / "sub/tool").chmod(0o755)
    (root / "link").symlink_to("sub/tool")
    (root / os.fsdecode(b"\xff")).write_bytes(b"\0")
    return root


def listing(root):
    return {
        path.relative_to(root): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
    }


def test_a_folder_goes_in_and_comes_out_the_same(box, folder, tmp_path):
    box.run("cd /usr")
    box.upload(folder, "new/place")
    assert box.run("new/place/link; stat -c %U new/place/sub").stdout == "ran\nroot\n"
    box.download("/usr/new/place", tmp_path / "out/put")
    assert listing(tmp_path / "out/put") == listing(folder)


def test_a_single_file_goes_both_ways(box, folder, tmp_path):
    box.write("/bin/tool", "something longer than the new content")
    box.upload(folder / "link", "/bin/tool")
    assert box.run(["tool"]).stdout == "ran\n"
    box.download("/bin/tool", tmp_path / "new/tool")
    assert (tmp_path / "new/tool").read_text() == "#!/bin/sh\necho ran"


def test_a_folder_is_added_to_what_is_there(box, folder):
    box.run("mkdir -p /d/sub; echo kept >/d/own; echo old >/d/sub/tool")
    box.upload(folder, "/d")
    assert box.run("cat /d/own; /d/sub/tool").stdout == "kept\nran\n"
    box.run("rm /d/link; mkdir /d/link")
    with pytest.raises(IsADirectoryError):
        box.upload(folder, "/d")


def test_links_inside_never_lead_a_copy_to_the_host(box, folder, tmp_path):
    (canary := tmp_path / "canary").mkdir()
    (canary / "secret").write_text("host")
    box.run(f"mkdir /in /out; ln -s {canary} /in/sub; cd /out; ln -s {canary} absolute")
    box.run("ln -s . here; ln -s here/../canary relative; mkfifo pipe")
    box.upload(folder, "/in")
    box.download("/out", tmp_path / "out")
    assert os.listdir(canary) == ["secret"]
    assert os.listdir(tmp_path / "out") == ["here"]


def test_copies_are_the_callers_and_never_setuid(box, tmp_path):
    box.run("mkdir /d; touch /d/f; chown -R 1000 /d; chmod 4700 /d/f; chmod 700 /d")
    box.download("/d", tmp_path)
    status = (tmp_path / "f").stat()
    assert (status.st_uid, status.st_mode & 0o7777) == (os.geteuid(), 0o700)


def test_proc_is_never_copied(box, tmp_path):
    box.run("mkdir /keep; cd /; rm -rf /etc /var /usr")
    box.download("/", tmp_path)
    assert (tmp_path / "keep").is_dir() and os.listdir(tmp_path / "proc") == []


def test_a_mounted_folder_survives_being_copied_onto_itself(store, folder):
    before = listing(folder)
    with forkyard.Sandbox(mounts=[forkyard.Mount(folder, "/m")]) as box:
        box.download("/m", folder)
        box.upload(folder / "sub/tool", "/m/sub/tool")
    assert listing(folder) == before


def test_missing_paths_raise_as_files_do(box, tmp_path):
    with pytest.raises(FileNotFoundError):
        box.upload(tmp_path / "missing", "/x")
    with pytest.raises(FileNotFoundError):
        box.download("/missing", tmp_path / "x")
    assert box.diff() == [] and os.listdir(tmp_path) == []


def test_a_file_past_the_limit_is_not_read(box):
    box.run("truncate -s 100G /huge; echo abc >/f")
    for path, options in (("/huge", {}), ("/f", {"limit": 3})):
        with pytest.raises(OSError, match="limit"):
            box.read(path, **options)


def test_paths_as_a_shell_would_take_them(box, folder):
    box.upload(folder / "sub/tool", "~/bin/")
    assert box.run(["/root/bin/tool"]).stdout == "ran\n"

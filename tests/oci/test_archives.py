import gzip
import json
import os
import tarfile

import pytest
import zstandard
from commandline import cli, refusal
from dockerfiles import build, environment, said
from images_on_disk import config, folder, layer, layout, link, member

import forkyard
from forkyard.errors import InputError

pytestmark = pytest.mark.usefixtures("store")


def unique(*members):
    """A layer that no store has yet."""
    return layer(member("unique", os.urandom(8)), *members)


def read(name, path):
    with forkyard.Sandbox(name) as box:
        return box.read(path)


def saved(path, images, compress=bytes):
    """As `docker save` wrote before version 25, with a link for a layer that repeats."""
    members, entries, places = [], [], {}
    for tag, layers in images.items():
        names = [f"{tag}{number}/layer.tar".replace(":", "") for number in range(len(layers))]
        for name, content in zip(names, layers, strict=True):
            first = places.setdefault(content, name)
            members.append(member(name, content) if first == name else link(name, f"../{first}"))
        members.append(member(f"{tag}.json", config(layers)))
        entries.append({"Config": f"{tag}.json", "RepoTags": [tag], "Layers": names})
    path.write_bytes(
        compress(layer(*members, member("manifest.json", json.dumps(entries).encode())))
    )
    return path


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstandard.compress])
def test_compression(tmp_path, name, compress):
    forkyard.import_image(layout(tmp_path, unique(member("f", b"1")), compress=compress), name=name)
    assert read(name, "/f") == b"1"
    forkyard.import_image(
        saved(tmp_path / "s", {"a:1": [unique(member("f", b"2"))]}, compress), name=name
    )
    assert read(name, "/f") == b"2"


def test_several_images_in_one_archive(tmp_path, own_store):
    shared = unique()
    path = saved(tmp_path / "s", {"a:1": [shared], "b:latest": [shared, layer(member("b"))]})
    assert "a:1, b:latest" in refusal(cli("import", path))
    assert [forkyard.import_image(f"{path}:{tag}") for tag in ("b", "a:1")] == ["b", "a-1"]
    assert environment("a-1").layers == environment("b").layers[:1]
    assert environment(build(tmp_path, "FROM a:1")).layers == environment("a-1").layers


def test_a_layer_may_lean_on_those_below(tmp_path, name):
    lower = unique(folder("usr/bin", mode=0o750), link("bin", "usr/bin"), member("old", b"old"))
    upper = layer(member("bin/new", b"new"), member("same", type=tarfile.LNKTYPE, linkname="old"))
    forkyard.import_image(layout(tmp_path, lower, upper), name=name)
    assert (read(name, "/usr/bin/new"), read(name, "/same")) == (b"new", b"old")


def test_no_layer_writes_outside(tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("kept")
    lower = unique(
        link("way", str(outside)), folder(str(outside)), member(f"{'../' * 20}{outside}/a")
    )
    upper = layer(member("way/b"), member("way/.wh.kept"), member("way/.wh..."), member(".wh.."))
    forkyard.import_image(layout(tmp_path / "1", lower, upper), name=name)
    assert (os.listdir(outside), read(name, f"{outside}/b")) == (["kept"], b"")
    theft = unique(member("copy", type=tarfile.LNKTYPE, linkname=str(outside / "kept")))
    with pytest.raises(InputError, match="Can't unpack"):
        forkyard.import_image(layout(tmp_path / "2", theft), name=name)


@pytest.mark.parametrize(
    ("setting", "content"),
    [
        ("BYTES", lambda: unique(member("big", bytes(10**6)))),
        ("BYTES", lambda: unique() + bytes(2**23)),
        ("FILES", lambda: unique(*(member(str(number)) for number in range(200)))),
        ("FILES", lambda: unique(member("d/" * 200 + "f"))),
    ],
)
def test_limits(tmp_path, monkeypatch, setting, content):
    monkeypatch.setenv("FORKYARD_MAX_IMAGE_BYTES", "100000")
    monkeypatch.setenv("FORKYARD_MAX_IMAGE_FILES", "100")
    with pytest.raises(InputError, match=f"MAX_IMAGE_{setting}"):
        forkyard.import_image(layout(tmp_path, content()))


def test_a_huge_header(tmp_path):
    content = unique(member("f", pax_headers={"comment": "x" * 2**23}))
    with pytest.raises(InputError, match="header is too long"):
        forkyard.import_image(layout(tmp_path, content))


def test_damage(tmp_path, name):
    content = unique(member("f", b"as saved"))
    blob = max(
        (layout(tmp_path / "1", content, compress=bytes) / "blobs/sha256").iterdir(),
        key=os.path.getsize,
    )
    blob.write_bytes(content.replace(b"as saved", b"as read!"))
    whole = saved(tmp_path / "whole", {"a:1": [content]}).read_bytes()
    (tmp_path / "2").write_bytes(whole.replace(b"as saved", b"as read!"))
    (tmp_path / "3").write_bytes(whole[:3000])
    (tmp_path / "4").write_bytes(gzip.compress(whole)[:200])
    (tmp_path / "5").write_bytes(content)
    (tmp_path / "6").write_text("text")
    expected = ["its digest", "its digest", "tar file", "damaged", "neither", "tar file", "no file"]
    for number, message in enumerate(expected, 1):
        assert message in refusal(cli("import", tmp_path / str(number), "--name", name))
    assert "no environment" in refusal(cli("show", name))


def test_another_platform(tmp_path, name):
    path = layout(tmp_path, unique(), architecture="s390x")
    assert "only for linux/s390x" in refusal(cli("import", path, "--platform", "linux/arm64"))
    assert "may not run here" in cli("import", path, "--name", name).stderr
    assert environment(name).image.platform == "linux/s390x"


def test_an_image_without_bash_or_host_names(tmp_path, name):
    text = "FROM base\nRUN rm /usr/bin/bash /etc/hosts\nFROM scratch\nCOPY --from=0 / /"
    build(tmp_path, text, name=name)
    assert said(name, "echo $0; getent hosts 127.0.0.1 | wc -l") == ["/bin/sh", "1"]
    assert cli("shell", name, stdin="echo $HOME").stdout == "/root\n"

import io
import tarfile


def archive(path, *members):
    with tarfile.open(path, "w:gz") as tar:
        for name, kind, value in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o755
            if kind == tarfile.REGTYPE:
                member.size = len(value)
            else:
                member.linkname = value
            tar.addfile(member, io.BytesIO(value.encode()))
    return path


def file(name, content=""):
    return name, tarfile.REGTYPE, content


def test_later_archives_replace_and_delete(empty_store, tmp_path):
    lower = archive(tmp_path / "1", file("gone"), file("d/old"), file("f", "old"), file("kept"))
    upper = archive(
        tmp_path / "2", file(".wh.gone"), file("d/new"), file("d/.wh..wh..opq"), file("f", "new")
    )
    with empty_store.workspace() as workspace:
        root = empty_store.layers / workspace.unpack([lower, upper])
    assert sorted(str(p.relative_to(root)) for p in root.rglob("*")) == ["d", "d/new", "f", "kept"]
    assert (root / "f").read_text() == "new"


def test_no_member_lands_outside(empty_store, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    link = ("link", tarfile.SYMTYPE, str(outside))
    tar = archive(tmp_path / "1", file(f"{'../' * 20}{outside}/a"), link, file("link/b"))
    with empty_store.workspace() as workspace:
        root = empty_store.layers / workspace.unpack([tar])
    assert list(outside.iterdir()) == []
    assert sorted(path.name for path in (root / outside.relative_to("/")).iterdir()) == ["a", "b"]

import json
import re
import shutil
import subprocess
import tomllib

import pytest
from commandline import cli, refusal
from dockerfiles import environment
from projects import baseline, build, write
from web import files_of, serving

import forkyard
from forkyard.errors import InputError

NOWHERE = "http://127.0.0.1:9"
OFFLINE = ("DEBIAN_MIRROR", "INDEX_URL", "CONDA_CHANNEL", "NPM_MIRROR")
NODE = {"package.json": '{"dependencies": {"is-number": "*"}, "scripts": {"test": "node -v"}}'}
RUST = {
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nitoa = "1"',
    "src/lib.rs": "",
}


@pytest.fixture(scope="module")
def lock(built, tmp_path_factory):
    forkyard.export(built.name, folder := tmp_path_factory.mktemp("lock"), format="lock")
    return folder / "forkyard.lock"


def pins(lock):
    table = tomllib.loads(lock.read_text())
    return [pin for part in (table["base"], *table["steps"]) for pin in part.get("pinned", ())]


def edited(lock, folder, *replacements):
    text = lock.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return write(folder, {"other name": text.encode()}) / "other name"


def facts(name):
    return json.loads(cli("show", name, "--json").stdout)["packages"]


def test_every_package_has_a_hash(lock):
    files = {(pin["kind"], pin["name"]): pin["file"] for pin in pins(lock)}
    assert all(re.fullmatch("sha256:[0-9a-f]{64}", pin["hash"]) for pin in pins(lock))
    assert {("debian", "libc6"), ("debian", "ed"), ("conda", "python")} < files.keys()
    assert {("python-build", "flit-core"), ("python-build", "setuptools")} < files.keys()
    assert files["python", "docopt"].endswith(".tar.gz")
    assert "cp312-manylinux" in files["python", "markupsafe"]


@pytest.mark.slow
def test_an_empty_store_gets_the_same(built, lock, empty_store, monkeypatch):
    packages, outcomes = facts(built.name), baseline(built)
    monkeypatch.setenv("FORKYARD_HOME", str(empty_store.home))
    again = forkyard.build(lock)
    assert (again.name, again.verdict, again.differences) == (built.name, "verified", ())
    assert (facts(again.name), baseline(again)) == (packages, outcomes)
    assert cli("check", again.name).returncode == 0


@pytest.mark.slow
def test_a_bundle_needs_no_network_and_no_source(built, source, empty_store, tmp_path, monkeypatch):
    forkyard.export(built.name, tmp_path / "bundle", format="lock", bundle=True)
    packages, path = facts(built.name), tmp_path / "bundle/forkyard.lock"
    path.write_text(path.read_text().replace(str(source), "/gone"))
    monkeypatch.setenv("FORKYARD_HOME", str(empty_store.home))
    for setting in OFFLINE:
        monkeypatch.setenv(f"FORKYARD_{setting}", NOWHERE)
    again = forkyard.build(path)
    assert (again.verdict, again.differences, facts(again.name)) == ("verified", (), packages)


def test_all_that_is_gone_is_named(lock, tmp_path, name):
    by_name = {pin["name"]: pin for pin in pins(lock)}
    gone = edited(
        lock,
        tmp_path,
        (by_name["ed"]["file"], "pool/main/e/ed/ed_0.1_amd64.deb"),
        (by_name["markupsafe"]["hash"], f"sha256:{'0' * 64}"),
    )
    failed = forkyard.build(gone, name=name)
    assert failed.verdict == "failed" and "FORKYARD_DEBIAN_SNAPSHOT" in failed.cause
    assert re.findall(r"(\S+) \S+ \((?:debian|python)", failed.cause) == ["ed", "markupsafe"]


@pytest.mark.slow
def test_a_snapshot_archive_has_what_the_mirror_dropped(
    built, lock, store, tmp_path, monkeypatch, name
):
    forkyard.export(built.name, tmp_path / "bundle", format="lock", bundle=True)
    ed = next(pin for pin in pins(lock) if pin["name"] == "ed")
    dropped = f"pool/main/e/ed/{name}.deb"
    place = f"debian/{ed['origin'].replace('-', '')}T235959Z/{dropped}"
    content = (tmp_path / "bundle/packages" / ed["file"].rpartition("/")[2]).read_bytes()
    with serving(files_of(write(tmp_path / "site", {place: content}))) as url:
        monkeypatch.setenv("FORKYARD_DEBIAN_SNAPSHOT", url + "/{archive}/{date}")
        changes = (ed["file"], dropped), ('test_skipped" = "skipped', 'test_skipped" = "passed')
        again = forkyard.build(edited(lock, tmp_path, *changes), name=name)
    assert again.verdict == "verified"
    assert again.differences == ("test_demo.py::test_skipped: passed, now skipped",)


def test_a_lock_in_its_source_moves_with_it_and_sees_a_change(store, tmp_path, name):
    first = build(tmp_path / "first", {"file": "one"}, test_command="grep one file")
    forkyard.export(first.name, tmp_path / "first", format="lock")
    assert str(tmp_path) not in (tmp_path / "first/forkyard.lock").read_text()
    path = shutil.move(tmp_path / "first", tmp_path / "second") / "forkyard.lock"
    assert "no longer has the files" in refusal(
        cli("build", write(path.parent, {"file": "2"}) / path.name)
    )
    assert "A lock has settled" in refusal(cli("build", path, "--python", "3.9"))


def test_a_changed_repository_is_built_at_its_locked_commit_with_a_warning(store, tmp_path, name):
    git = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    write(tmp_path, {"file": "one"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "One"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    forkyard.build(tmp_path, name=name, test_command="grep one file")
    forkyard.export(name, tmp_path, format="lock")
    done = cli("build", write(tmp_path, {"file": "two"}) / "forkyard.lock")
    assert done.returncode == 0 and "has changed since it was locked" in done.stderr
    shutil.rmtree(tmp_path / ".git")
    assert "no longer has the files" in refusal(cli("build", tmp_path / "forkyard.lock"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("forkyard-lock = 1", "forkyard-lock = 2", "Upgrade"),
        ('platform = "linux/', 'platform = "linux/not-', "The lock is for"),
        ('prefix = "/opt/python"', 'prefix = "/../../x"', "can't be a prefix"),
        ('file = "pool/', 'file = "../pool/', "bad file"),
        ('step = "apt"', 'step = "unheard-of"', "not a whole lock"),
        ("[outcomes]", "[outcomes", "not a whole lock"),
    ],
)
def test_a_bad_lock(lock, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        forkyard.build(edited(lock, tmp_path, (old, new)))


def test_no_login_is_exported(store, tmp_path):
    recipe = "variables.MINE = 'https://me:s3cr3t@index.example/simple'"
    name = build(tmp_path / "project", {"forkyard.toml": recipe}).name
    assert "left out" in cli("export", name, "--format", "lock", "-o", tmp_path).stderr
    text = (tmp_path / "forkyard.lock").read_text()
    assert "https://index.example/simple" in text and "s3cr3t" not in text


def test_what_has_no_lock(built, tmp_path, name):
    with forkyard.Sandbox(built.name) as box:
        box.snapshot(name)
    (kept := tmp_path / "kept").write_text("kept")
    assert "snapshot" in refusal(cli("export", name, "--format", "lock", "-o", kept))
    assert "in the way" in refusal(cli("export", name, "--format", "dockerfile", "-o", tmp_path))
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "kept")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "kind", "loosened"),
    [(NODE, "npm", "--before=2017-06-01"), (RUST, "cargo", "--publish-time 2024-06-01")],
)
def test_other_package_managers_follow_what_they_resolved(
    store, tmp_path, name, files, kind, loosened
):
    day = loosened[-10:]
    first = build(tmp_path / "project", files, as_of=day)
    forkyard.export(first.name, path := tmp_path / "lock", format="lock")
    pin = next(each for each in pins(path) if each["kind"] == kind)
    assert pin["hash"].startswith("sha") and "forkyard.invalid" not in path.read_text()
    later = loosened, loosened.replace(day, "2026-06-01")
    assert not forkyard.build(edited(path, tmp_path, later), name=name).cause
    assert environment(name).packages == environment(first.name).packages
    wrong = edited(path, tmp_path, (f'hash = "{pin["hash"]}"', 'hash = "other"'))
    assert f"locked hash: {pin['name']} {pin['version']}" in forkyard.build(wrong, name=name).cause

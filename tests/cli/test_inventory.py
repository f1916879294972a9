import json

import pytest
from commandline import cli, refusal


def names():
    return [row["name"] for row in json.loads(cli("ls", "--json").stdout)["environments"]]


def test_ls_rm_and_gc(own_store):
    cli("run", "base", "--save", "saved", "--", "touch", "/f")
    assert names() == ["base", "saved"]
    assert [line.split()[0] for line in cli("ls").stdout.splitlines()] == ["NAME", "base", "saved"]
    assert "Snapshot of" in cli("show", "saved").stdout

    assert "'other'" in refusal(cli("rm", "saved", "other"))
    assert names() == ["base", "saved"]
    assert cli("rm", "saved").returncode == 0
    assert names() == ["base"]
    assert json.loads(cli("gc", "--json").stdout)["layers"] == 1


def test_doctor(store):
    done = cli("doctor", "--json")
    assert done.returncode == 0
    assert "ok" in {check["status"] for check in json.loads(done.stdout)["checks"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_come_from_a_file_unless_a_variable_is_set(tmp_path, encoding):
    config = tmp_path / "config.toml"
    config.write_bytes(f'# Mine\r\nHome = "{tmp_path}/from-file"\r\n'.encode(encoding))
    cli("ls", FORKYARD_CONFIG=config, FORKYARD_HOME=tmp_path / "from-variable")
    assert not (tmp_path / "from-file").exists()
    cli("ls", FORKYARD_CONFIG=config, FORKYARD_HOME="")
    assert (tmp_path / "from-file/index.sqlite").exists()


@pytest.mark.parametrize(
    ("content", "expected"),
    [("hom = 'x'", "hom"), ("test_timeout = -1", "test_timeout"), ("home =", "line 1")],
)
def test_a_bad_setting_is_named(tmp_path, content, expected):
    (tmp_path / "config.toml").write_text(content + "\n")
    assert expected in refusal(cli("ls", FORKYARD_CONFIG=tmp_path / "config.toml"))

from functools import partial

import pytest
from origins import JUNE_2020, PASSWORD, everything, member, names, serve, tar, write

from forkyard.errors import HostError, InputError

SDIST = tar(member("My.Demo-1.0/setup.py"))


@pytest.fixture
def release(site, find):
    publish = partial(site.publish, "my-demo")
    publish("My.Demo-1.0.tar.gz", SDIST, "2020-07-01T10:00:00Z")
    publish("my_demo-1.0-py3-none-any.whl", b"", "2020-07-01T10:05:00.25Z")
    publish("my_demo-1.0-cp313-abi3-any.whl", b"", "2024-01-01T00:00:00Z")
    publish("my_demo-0.9-py3-none-any.whl", b"", "2019-01-01T00:00:00Z")
    publish("my_demo-1.1.tar.gz", SDIST, "2021-01-01T00:00:00Z", yanked=True)
    publish("my_demo-2.0a1.tar.gz", SDIST, "2022-01-01T00:00:00Z")
    return partial(find, index_url=f"{site.login_url}/simple")


def test_a_release_is_dated_by_the_upload_that_completed_it(release, stage, tmp_path):
    source = release("pypi:My_Demo==1.0.0")
    assert (source.name, source.reference) == ("my-demo", "pypi:my-demo==1.0")
    assert source.date.isoformat() == "2020-07-01T10:05:00.250000+00:00"
    assert names(stage(source)) == {"setup.py"}
    assert PASSWORD.encode() not in everything(tmp_path / "cache")


def test_yanked_and_early_releases_must_be_asked_for(release):
    assert release("pypi:my-demo").revision == "1.0"
    assert release("pypi:my-demo==1.1").revision == "1.1"
    assert release("pypi:my-demo==2.0a1").revision == "2.0a1"


def test_a_pinned_release_is_asked_for_once(release, site):
    source = release("pypi:my-demo==1.0")
    site.requests.clear()
    assert release("pypi:my-demo==1.0") == source
    assert not site.requests


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("pypi:nope", "no package 'nope'"),
        ("pypi:my-demo==7", "no version"),
        ("pypi:my-demo==0.9", "only wheels"),
        ("pypi:", "does not name"),
        ("pypi:../x", "does not name"),
    ],
)
def test_what_is_not_there(release, reference, message):
    with pytest.raises(InputError, match=message) as caught:
        release(reference)
    assert PASSWORD not in str(caught.value)


def test_a_wrong_hash(release, site):
    site.pages["/files/My.Demo-1.0.tar.gz"] = "application/gzip", tar(member("other"))
    with pytest.raises(HostError, match="hash"):
        release("pypi:my-demo")


def test_a_failing_index_is_not_an_unknown_package(find):
    with serve() as site, pytest.raises(HostError, match="401"):
        find("pypi:demo", index_url=site.url)
    with pytest.raises(HostError, match="Can't fetch") as caught:
        find("pypi:demo", index_url=site.login_url)
    assert PASSWORD not in str(caught.value)


def test_a_login_from_netrc(release, site, tmp_path, monkeypatch):
    write(tmp_path, {"netrc": f"machine 127.0.0.1 login user password {PASSWORD}\n"})
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert release("pypi:my-demo", index_url=f"{site.url}/simple/").revision == "1.0"


def test_an_index_without_times(find, project):
    write(project, {"demo/index.html": '<a href="demo-1.0.tar.gz">demo-1.0.tar.gz</a>'})
    (project / "demo/demo-1.0.tar.gz").write_bytes(SDIST)
    assert find("pypi:demo", index_url=project.as_uri()).date.timestamp() == JUNE_2020


def test_a_remote_index_cant_name_local_files(site, find, project):
    (path := project / "demo-1.0.tar.gz").write_bytes(SDIST)
    site.publish("demo", path.name, SDIST, None, url=path.as_uri())
    with pytest.raises(InputError, match="no package"):
        find("pypi:demo", index_url=f"{site.login_url}/simple")


def test_pips_certificate_option_is_read(release, tmp_path, monkeypatch):
    write(tmp_path, {"pip.conf": f"[global]\ncert = {tmp_path}/missing.pem\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_CERT", raising=False)
    with pytest.raises(HostError, match="certificate authorities"):
        release("pypi:my-demo")

import gzip
import hashlib
import os
import tarfile

import pytest
import zstandard
from origins import JUNE_2020, PASSWORD, member, names, serve, tar, zipped

from forkyard.errors import HostError, InputError

FILES = {"Demo-1.0/setup.py": b"setup", "Demo-1.0/src/a.py": os.urandom(5000)}
FORMATS = ["tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst", "zip"]


def packed(suffix):
    if suffix == "zip":
        return zipped(FILES)
    if suffix == "tar.zst":
        return zstandard.compress(packed("tar"))
    return tar(*(member(*item) for item in FILES.items()), compression=suffix[4:])


def symlink(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def hardlink(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=target)


@pytest.fixture
def save(project):
    def save(content, name="demo.tar.gz"):
        (project / name).write_bytes(content)
        return project / name

    return save


@pytest.mark.parametrize("suffix", FORMATS)
def test_formats(suffix, save, find, stage):
    source = find(save(packed(suffix), f"download.{suffix}"))
    assert (source.name, source.date.timestamp()) == ("demo", JUNE_2020)
    assert (stage(source) / "src/a.py").read_bytes() == FILES["Demo-1.0/src/a.py"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("length", [0, 3, 1024, 1100, 3000])
def test_a_cut_archive(suffix, length, save, find):
    with pytest.raises(InputError, match="cut short"):
        find(save(packed(suffix)[:length]))


def test_a_missing_checksum(save, find):
    with pytest.raises(InputError, match="cut short"):
        find(save(packed("tar.gz")[:-4]))


@pytest.mark.parametrize(
    "members",
    [
        [member("p/../../x")],
        [member("/x")],
        [symlink("p/l", "/")],
        [symlink("p/l", "..")],
        [symlink("p/l", "d"), member("p/l/x")],
        [symlink("p/l", "a"), member("p/l")],
        [symlink("p/l", "d/up/.."), symlink("p/d/up", "..")],
        [hardlink("p/l", "../x")],
        [hardlink("p/l", "p/missing")],
    ],
)
def test_members_that_point_outside(members, save, find):
    with pytest.raises(InputError, match=r"outside|through"):
        find(save(tar(member("p/a"), *members)))


def test_a_zip_that_points_outside(save, find):
    with pytest.raises(InputError, match="outside"):
        find(save(zipped({"..\\x": ""})))


def test_links_modes_and_baggage(save, find, stage):
    content = tar(
        member("./p/run", mode=0o6777),
        member("./p/locked", mode=0),
        symlink("./p/d/link", "../run"),
        symlink("./p/loop", "loop"),
        hardlink("./p/copy", "./p/run"),
        member("./p/pipe", type=tarfile.FIFOTYPE),
        member("./p/.git/config"),
        member("./._p"),
    )
    tree = stage(find(save(content)))
    assert sorted(os.listdir(tree)) == ["copy", "d", "locked", "loop", "run"]
    assert [(tree / n).stat().st_mode & 0o7777 for n in ("run", "locked")] == [0o755, 0o644]
    assert (tree / "d/link").read_bytes() == (tree / "copy").read_bytes() == b"x"


def test_no_top_folder(save, find, stage):
    assert names(stage(find(save(tar(member("a"), member("d/b")))))) == {"a", "d/b"}


def test_limits(save, find):
    header = member("p/huge", size=2**50)[0].tobuf()
    with pytest.raises(InputError, match="MAX_SOURCE_BYTES"):
        find(save(gzip.compress(header)))
    with pytest.raises(InputError, match="MAX_SOURCE_BYTES"):
        find(save(tar(member("a", bytes(60)), hardlink("b", "a"))), max_source_bytes=100)
    with pytest.raises(InputError, match="MAX_SOURCE_FILES"):
        find(save(packed("zip")), max_source_files=1)


@pytest.mark.parametrize("mtime", [0, 315532800, 1580601600, 2**33])
def test_an_implausible_date_gives_way_to_the_archives_own(mtime, save, find):
    path = save(tar(member("p/a", mtime=mtime)))
    os.utime(path, (1.7e9, 1.7e9))
    assert find(path).date.timestamp() == 1.7e9


def test_a_url_is_revalidated_and_outlives_its_server(find, stage):
    with serve() as site:
        url = f"{site.login_url}/demo.zip?token=hidden"
        site.pages["/demo.zip"] = "application/zip", zipped({"old": ""})
        assert find(url) == find(url)
        site.pages["/demo.zip"] = "application/zip", zipped({"new": ""})
        assert find(url).reference == f"{site.url}/demo.zip"
    assert names(stage(find(url))) == {"new"}


def test_a_url_with_a_hash(site, find):
    site.pages["/demo.zip"] = "application/zip", (content := packed("zip"))
    url = f"{site.login_url}/demo.zip#sha256="
    with pytest.raises(HostError, match="hash"):
        find(url + "0" * 64)
    source = find(url := url + hashlib.sha256(content).hexdigest())
    site.requests.clear()
    assert find(url) == source
    assert not site.requests


def test_a_missing_url(site, find):
    with pytest.raises(InputError, match="nothing at") as caught:
        find(f"{site.login_url}/demo.zip")
    assert PASSWORD not in str(caught.value)

import json
import os
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from origins import member, tar, zipped
from web import serving

from forkyard.host.settings import Settings
from forkyard.images.python_contents import modules
from forkyard.store.store import Store

NOW = datetime(2024, 1, 1, tzinfo=UTC)


@contextmanager
def index(home, files, *, ranges=True):
    """A store whose index has `files` (name: year and content), and the sizes of those it sent."""
    sent = []

    def answer(request):
        if request.path == "/a-b/":
            listed = [
                {"filename": name, "url": f"/{name}", "upload-time": f"{year}-01-01T00:00:00Z"}
                for name, (year, _) in files.items()
            ]
            kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            return 200, kind, json.dumps({"files": listed}).encode()
        if request.path[1:] not in files:
            return 404, {}, b""
        status, headers, body = 200, {}, files[request.path[1:]][1]
        if span := request.headers.get("Range"):
            if ranges == "refused":
                return 416, {}, b""
            if ranges:
                start, _, end = span.removeprefix("bytes=").partition("-")
                status, headers = 206, {"Content-Range": f"bytes {start}-{end}/{len(body)}"}
                body = body[int(start) : int(end) + 1] if start else body[-int(end) :]
        sent.append(len(body))
        return status, headers, body

    with serving(answer) as url:
        yield Store(Settings(home=str(home), index_url=url)), sent


def holding(*paths):
    return zipped(dict.fromkeys(paths, ""))


@pytest.mark.parametrize("ranges", [True, False, "refused"])
def test_a_wheel_offers_modules_namespaces_and_extensions(tmp_path, ranges):
    wheel = holding(
        "space/a/__init__.py",
        "space/a/b/c/deep.py",
        "space/a/data/table.csv",
        "_fast.cpython-311-x86_64-linux-gnu.so",
        "a_b.libs/libz.so",
        "a_b-1.data/purelib/moved.py",
        "a_b-1.data/scripts/tool.py",
    )
    with index(tmp_path, {"a_b-1-py3-none-any.whl": (2020, wheel)}, ranges=ranges) as (store, _):
        assert modules(store, "A.B", NOW) == {"space", "space.a", "space.a.b", "_fast", "moved"}


def test_a_large_wheel_is_read_in_part_and_once(tmp_path):
    wheel = zipped({"blob": os.urandom(2**22)} | {f"a/m{n}.py": "" for n in range(4000)})
    with index(tmp_path, {"a_b-1-py3-none-any.whl": (2020, wheel)}) as (store, sent):
        assert len(modules(store, "a-b", NOW)) == len(modules(store, "a-b", NOW)) == 4001
    assert len(sent) == 2
    assert sum(sent) < 2**19


@pytest.mark.parametrize(("year", "expected"), [(2019, "one"), (2023, "two")])
def test_the_release_is_that_of_the_date(tmp_path, year, expected):
    files = {
        "a_b-1-py3-none-any.whl": (2018, holding("one.py")),
        "a_b-2-py3-none-any.whl": (2020, holding("two.py")),
        "a_b-2-py3-none-win32.whl": (2020, holding("windows.py")),
        "a_b-3rc1-py3-none-any.whl": (2021, holding("three.py")),
    }
    with index(tmp_path, files) as (store, _):
        assert modules(store, "a-b", NOW.replace(year=year)) == {expected}


@pytest.mark.parametrize(
    ("declared", "expected"), [(b"", {"a", "a.b", "aid"}), (b"a\n_c\n", {"a", "a.b", "_c"})]
)
def test_a_source_archive_is_listed(tmp_path, declared, expected):
    paths = ("setup.py", "aid.py", "tests/test_a.py", "src/a/b.py")
    top_level = member("A.b-1/src/a_b.egg-info/top_level.txt", declared)
    archive = tar(top_level, *(member(f"A.b-1/{path}") for path in paths))
    with index(tmp_path, {"A.b-1.tar.gz": (2020, archive)}) as (store, _):
        assert modules(store, "a-b", NOW) == expected


@pytest.mark.parametrize("filename", ["a_b-1-py3-none-any.whl", "a-b-1.tar.gz"])
def test_what_cannot_be_read_offers_nothing(tmp_path, filename):
    with index(tmp_path, {filename: (2020, b"damaged")}) as (store, _):
        for name in ("a-b", "unknown", "../a-b", ""):
            assert not modules(store, name, NOW)
    assert not modules(store, "a-b", NOW)

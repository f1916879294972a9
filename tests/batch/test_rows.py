"""Lists as people and spreadsheets save them."""

import pytest

from forkyard.batch.names import named
from forkyard.batch.rows import Options, read
from forkyard.errors import InputError
from forkyard.sources.places import Places

NO_FLAGS = Options()
TABLE = "repo,commit\nann/one,v1\nbob/two,\n"
LINES = '{"repo": "ann/one", "base_commit": "v1"}\n{"repo": "bob/two", "base_commit": null}\n'


@pytest.fixture
def listed(tmp_path):
    def rows(content, defaults=NO_FLAGS, earlier=()):
        path, places = tmp_path / "list", Places(tmp_path)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return named(read(path, places, defaults), places, {r.key: r.name for r in earlier})

    return rows


@pytest.mark.parametrize(
    "content",
    [
        "# Mine, all mine\n\nann/one v1  # Old; slow\n  bob/two\n",
        "My favourite projects\nann/one\tv1\nbob/two",
        "ann/one, v1\nbob/two,\n",
        "SOURCE REV\nann/one   v1\nbob/two\n",
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Repositories,\nAs of May,\n,\n" + TABLE + ",\n\n",
        '"Repo URL" , "Commit SHA"\n "ann/one" , "v1"\n"bob/two",""\n',
        '#,Note,SHA,Repository\n1,"a, b\nand ""c""",v1,ann/one\n2,café,N/A,bob/two'.encode(
            "cp1252"
        ),
        "repo,commit\nann/one,v1\n\ufeffrepo,commit\nbob/two\n",
        "org,repo,sha\nann,one,v1\nbob,two,\n",
        "repo,url,tag\none,ann/one,v1\ntwo,bob/two,\n",
        "| repo | commit |\n|---|---|\n| ann/one | v1 |\n| bob/two | |\n",
        LINES,
        f"```\n{LINES}\n```".encode("utf-16"),
        '[\n{"repo": "ann/one",\n "rev": "v1"},\n"bob/two"]',
    ],
)
def test_every_form_gives_the_same_rows(listed, content):
    found = [(row.source, row.options.rev, row.problem) for row in listed(content)]
    assert found == [("ann/one", "v1", ""), ("bob/two", None, "")]


def test_paths_may_have_spaces_and_look_like_a_header(listed, tmp_path):
    for name in ("source", "my app"):
        (tmp_path / name).mkdir()
    rows = listed('source\nmy app\n"my app" v1\npypi:six == 1.16.0\n')
    assert [row.source for row in rows] == ["source", "my app", "my app", "pypi:six==1.16.0"]


def test_a_row_overrides_the_flags_and_keeps_its_other_cells(listed):
    flags = Options(python="3.12", apt=("jq",), as_of="today")
    first, second = listed(
        "Instance ID;url;Python;As of;apt;Test command;Stars\n"
        'x-1;ann/one;3,9;2021/03/14;gcc, make;"a; b";5\n;bob/two\n',
        flags,
    )
    assert first.options == Options(None, "2021-03-14", "3.9", ("gcc", "make"), "a; b")
    assert (first.name, first.columns, second.options) == ("x-1", {"Stars": "5"}, flags)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('repo,note\nann/one,"open\nbob/two,"x"\n', "Line 2: A quote is not closed"),
        ("repo,note\nann/one,a,b\nbob/two\n", "Line 2: It has more cells"),
        ("repo,note\n,a\nbob/two\n", "Line 2: It has no source"),
        ("repo,python\nann/one,3.1\nbob/two\n", "Line 2: Python 3.1 is likely 3.10"),
        ("ann/one v1 v2\nbob/two\n", "Line 1: It is not SOURCE [REV]"),
        ('{"repo": "ann/one"\n{"repo": "bob/two"}', "Line 1: It is not JSON"),
        ('{"repo": ["a"]}\n{"repo": "bob/two"}', "Line 1: Its repo is not text"),
        ('{"repo": "a\\u0000\\ud800"}\n{"repo": "bob/two"}', "Line 1: Its repo is not text"),
    ],
)
def test_a_bad_row_spoils_no_other(listed, content, problem):
    bad, good = listed(content)
    assert bad.problem.startswith(problem)
    assert (good.source, good.problem) == ("bob/two", "")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Soon\n", "lists nothing"),
        ("repo,commit\n", "lists nothing"),
        ("name,stars\none,5\n", "No column"),
        (b"PK\x03\x04sheet", "not a text file"),
        ('[{"repo": ', "not valid JSON"),
    ],
)
def test_what_is_no_list_is_refused(listed, content, message):
    with pytest.raises(InputError, match=message):
        listed(content)


def test_names_are_distinct_whatever_the_order(listed):
    lines = ["ann/app", "bob/app", f"ann/app {'a' * 40}", "pypi:six==1.16.0", "./a/x", "./b/x"]
    lines += ["./base", "ann/twice", "ann/twice"]
    names = [row.name for row in listed("\n".join(lines))]
    assert names[:4] == ["ann__app", "bob__app", "ann__app-aaaaaaaa", "six-1.16.0"]
    assert len({*names, "base"}) == len(lines) + 1
    assert [row.name for row in listed("\n".join(lines[6::-1]))] == names[6::-1]


def test_a_row_keeps_its_name_when_a_rival_is_added(listed):
    rival, old = listed("./b/x\n./a/x\n", earlier=listed("./a/x\n"))
    assert old.name == "x" and rival.name.startswith("x-")


def test_a_given_name_is_made_safe(listed):
    assert listed("name,repo\n../../My App,ann/one\n")[0].name == "my-app"


def test_what_a_source_stands_for(tmp_path):
    for folder in ("here/too", "clones/ann/one", "clones/bob/two.git"):
        (tmp_path / folder).mkdir(parents=True)
    remote, cloned = Places(tmp_path), Places(tmp_path, tmp_path / "clones")
    assert remote.resolve("ann/one", "v1") == ("https://github.com/ann/one", "v1")
    assert remote.resolve("../gone", None)[0] == str(tmp_path.parent / "gone")
    assert cloned.resolve("here/too", None)[0] == f"{tmp_path}/here/too"
    assert cloned.resolve("bob/two", None)[0] == f"{tmp_path}/clones/bob/two.git"
    for source in ("ann/one", "https://github.com/ann/one.git", "git@github.com:ann/one"):
        assert cloned.resolve(source, None)[0] == f"{tmp_path}/clones/ann/one"
    with pytest.raises(InputError, match="no clone of ann/gone"):
        cloned.resolve("ann/gone", None)

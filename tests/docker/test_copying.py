import hashlib
import io
import os
import subprocess
import tarfile

import pytest
from dockerfiles import attempt, build, environment, said, tree
from projects import write
from web import files_of, serving

from forkyard.errors import InputError
from forkyard.linux.patterns import Exclusions

FILES = {"a.txt": "a", "b.txt": "b", "src/c.py": "c", "src/deep/d.py": "d", "src/deep/e.md": "e"}

pytestmark = pytest.mark.usefixtures("store")


def archive(mode, **files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [
        ("COPY a.txt /t/new", "new"),
        ("COPY a.txt /t/new/", "new new/a.txt"),
        ("WORKDIR /t/in\nCOPY a.txt /t/in\nCOPY b.txt ..", "b.txt in in/a.txt"),
        ("COPY src /t", "c.py deep deep/d.py deep/e.md"),
        ("COPY *.txt none* src/d??p /t/", "a.txt b.txt d.py e.md"),
        ('ARG f=a.txt\nCOPY ["$f", "/t/two words"]', "two words"),
        ("COPY ../../a.txt /t/", "a.txt"),
        ("COPY --exclude=**/*.md --exclude=c.py src /t", "deep deep/d.py"),
        ("COPY --parents src/**/d.py a.txt /t/", "a.txt src src/deep src/deep/d.py"),
        ("COPY --parents src/./deep /t/", "deep deep/d.py deep/e.md"),
        ("RUN mkdir -p /t/real; ln -s /t/real /t/l\nCOPY a.txt /t/l", "l real real/a.txt"),
    ],
)
def test_where_files_land(tmp_path, instructions, expected):
    name = build(tmp_path, f"FROM base\n{instructions}", FILES)
    assert " ".join(tree(name, "/t")) == expected


def test_modes_links_and_times_are_kept(tmp_path):
    write(tmp_path, FILES)
    (tmp_path / "src/c.py").chmod(0o640)
    os.utime(tmp_path / "src/c.py", (1e9, 1e9))
    os.link(tmp_path / "src/c.py", tmp_path / "src/same")
    (tmp_path / "src/link").symlink_to("/etc/passwd")
    (tmp_path / "named").symlink_to("/a.txt")
    name = build(
        tmp_path,
        """
        FROM base
        COPY src named /t/
        COPY --chmod=u+x,go-r src/c.py /t/symbolic
        COPY --chmod=0444 a.txt /t/octal
        """,
    )
    script = "cd /t; stat -c '%a %h %Y %U' c.py; readlink link; cat named; stat -c ' %a' [so][yc]*"
    assert said(name, script) == ["640 2 1000000000 root", "/etc/passwd", "a 444", " 700"]


def test_owners(tmp_path, store):
    if store.ids == "single":
        pytest.skip("needs a range of ids")
    name = build(
        tmp_path,
        """
        FROM base AS first
        COPY --chown=daemon src/deep /t/by-name
        COPY --chown=7:mail a.txt /t/by-id
        FROM base
        COPY --from=first /t /t
        USER nobody
        WORKDIR /t/made
        """,
        FILES,
    )
    assert tree(name, "/t", "%P %U:%G") == [
        "by-id 7:8",
        "by-name 1:1",
        "by-name/d.py 1:1",
        "by-name/e.md 1:1",
        "made 65534:65534",
    ]


def test_no_source_lies_outside_the_context(tmp_path):
    write(tmp_path, {"secret": "s", "context/file": ""})
    (tmp_path / "context/out").symlink_to(tmp_path / "secret")
    (tmp_path / "context/up").symlink_to("..")
    for source in ("out", "up/secret", "../secret"):
        with pytest.raises(InputError, match=f"line 2: {source} (does not exist|is outside)"):
            attempt(tmp_path / "context", f"FROM base\nCOPY {source} /")


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ("*.txt", "src/c.py src/deep/d.py src/deep/e.md"),
        ("*.py\n/a.txt", "b.txt src/c.py src/deep/d.py src/deep/e.md"),
        ("**/*.py\n[^a].txt", "a.txt src/deep/e.md"),
        ("**.py\n**.txt", "src/deep/e.md"),
        ("src/\n!src/deep/*.md", "a.txt b.txt src/deep/e.md"),
        ("*\n! ./src\nsrc/**/d.*", "src/c.py src/deep/e.md"),
    ],
)
def test_exclusions(lines, kept):
    rules = Exclusions(lines.split("\n"))
    assert [path for path in FILES if not rules.exclude(path)] == kept.split()


def test_the_ignore_file_as_windows_saves_it(tmp_path):
    ignored = "\ufeff*\r\n# note\r\n!src/deep/e.md\r\n!b.txt\r\n".encode()
    name = build(tmp_path, "FROM base\nCOPY . /t", FILES | {".dockerignore": ignored})
    assert tree(name, "/t") == ["b.txt", "src", "src/deep", "src/deep/e.md"]
    with pytest.raises(InputError, match=r"a.txt is left out by .dockerignore"):
        attempt(tmp_path, "FROM base\nCOPY a.txt /")
    own = {"Dockerfile.dockerignore": "src"}
    assert tree(build(tmp_path, "FROM base\nCOPY *.txt /t/", own), "/t") == ["a.txt", "b.txt"]


def test_here_documents(tmp_path):
    name = build(
        tmp_path,
        """
        FROM base
        ARG who=you
        COPY <<one <<-"two" /t/
        '$who'
        one
        \t$who
        two
        COPY --chmod=755 <<EOF /t/run
        #!/bin/sh
        cat /t/one /t/two
        EOF
        """,
    )
    assert said(name, "/t/run") == ["'you'", "$who"]


def test_add_unpacks_archives_and_nothing_else(tmp_path):
    files = {"z": archive("w:xz", **{"d/x": "x", "../../y": "y"}), "no.tar": "text", "empty": ""}
    name = build(tmp_path, "FROM base\nADD z no.tar empty /t/\nCOPY z /t/kept", files)
    assert tree(name, "/t") == ["d", "d/x", "empty", "kept", "no.tar", "y"]


def test_add_downloads_only_from_where_a_build_may(tmp_path, monkeypatch):
    packed = archive("w:gz", x="x")
    digest = hashlib.sha256(packed).hexdigest()
    with serving(files_of(write(tmp_path / "site", {"f.tgz": packed}))) as url:
        text = f"FROM base\nADD --checksum=sha256:{digest} {url}/f.tgz /t/"
        assert "FORKYARD_BUILD_ALLOW" in attempt(tmp_path, text).cause
        monkeypatch.setenv("FORKYARD_BUILD_ALLOW", url.removeprefix("http://"))
        name = build(tmp_path, f"{text}\nADD --unpack {url}/f.tgz /t/")
        assert tree(name, "/t", "%P %m") == ["f.tgz 600", "x 644"]
        assert f"sha256:{digest}" in attempt(tmp_path, text.replace(digest, "0" * 64)).cause


@pytest.mark.slow
def test_add_clones(tmp_path, monkeypatch):
    work = write(tmp_path / "site/r.git", FILES)
    commit = "git -c user.name=a -c user.email=a@b commit -qm a"
    script = f"git init -qb trunk; git add .; {commit}; git update-server-info; mv .git/* ."
    subprocess.run(script, shell=True, cwd=work, check=True)

    def answer(request):
        request.path = request.path.partition("?")[0]
        return files_of(work.parent)(request)

    with serving(answer) as url:
        monkeypatch.setenv("FORKYARD_BUILD_ALLOW", url.removeprefix("http://"))
        name = build(tmp_path, f"FROM base\nADD {url}/r.git#trunk:src/deep /t")
    assert tree(name, "/t") == ["d.py", "e.md"]


def test_a_step_runs_again_only_if_what_it_copied_has_changed(tmp_path):
    text = "FROM base\nCOPY a.txt /\nRUN date +%N >/stamp"
    first = environment(build(tmp_path, text, FILES)).layers
    os.utime(tmp_path / "a.txt", (1e9, 1e9))
    assert environment(build(tmp_path, text, {"b.txt": "other"})).layers == first
    assert environment(build(tmp_path, text, {"a.txt": "other"})).layers[-1] != first[-1]

import hashlib
import json

import pytest
from commandline import cli
from histories import CALC, commit, lines
from projects import write

import forkyard
from forkyard.mining import bugs, hallucinations, sites

pytestmark = pytest.mark.usefixtures("store")

FLAG = "flag{tiny}"
DIGEST = hashlib.sha256(FLAG.encode()).hexdigest()
TALLY = {
    "pyproject.toml": CALC["pyproject.toml"],
    "calc/__init__.py": "import math\n\n\ndef area(side):\n"
    "    return math.fabs(side) * side  # a < b\n",
    "tests/test_area.py": "import calc\ndef test_area(): assert calc.area(3) == 9\n",
}


def mine(source, folder, *options):
    done = cli("mine", source, "-o", folder, "--json", *options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def graded(tasks, predictions, run):
    done = cli("grade", tasks, "--predictions", predictions, "-o", run, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_seeded_bug_from_input_to_score(tmp_path):
    commit(tmp_path / "calc", TALLY)
    found = mine(tmp_path / "calc", tmp_path / "out", "--kind", "bugs")
    assert (len(found["tasks"]), found["rejected"]) == (1, [])
    (task,) = forkyard.load_tasks((tmp_path / "out").rename(tmp_path / "moved"))
    assert "test_area: assert 6.0 == 9" in task.instruction
    with forkyard.Sandbox(task) as box:
        assert "* side" not in box.run("git cat-file --batch-all-objects --batch").stdout
        assert not forkyard.grade(task, box).resolved
        box.run("sed -i 's/+ side/* side/' calc/__init__.py")
        assert forkyard.grade(task, box).resolved
    assert graded(tmp_path / "moved/harbor", "gold", tmp_path / "run")["resolved_ids"] == [task.id]


def test_completions_from_input_to_score(tmp_path):
    commit(tmp_path / "calc", TALLY)
    found = mine(tmp_path / "calc", tmp_path / "out", "--kind", "completions")
    assert [name.split("-")[1] for name in found["tasks"]] == list(hallucinations.ERRORS), found
    tasks = forkyard.load_tasks(tmp_path / "out")
    assert "No module named" in tasks[0].error and "is not defined" in tasks[3].error
    assert not tasks[0].has_sandbox
    answers = [tasks[0].golden, tasks[1].hallucinated, "fabs(-side) * side", tasks[3].golden]
    rows = (
        {"benchmark_id": t.id, "model_completion": a} for t, a in zip(tasks, answers, strict=True)
    )
    scores = graded(tmp_path / "out", lines(tmp_path / "p.jsonl", *rows), tmp_path / "run")[
        "scores"
    ]
    assert (scores["pass@1"], scores["exact_match"]) == (0.75, 0.5)
    assert 0.5 < scores["edit_similarity"] < 1


def test_bugs_are_seeded_only_in_code(tmp_path):
    text = (
        'let s: Vec<u8> = f("a == b"); // x + y\nif !ok && n <= 2 {}\n#[cfg(test)]\nmod t {\n1\n}\n'
    )
    (code,) = sites.sources(write(tmp_path, {"src/a.rs": text, "tests/b.rs": "1 + 1"}))
    changes = [(text[edit.start : edit.end], edit.text) for edit in bugs.edits(code)]
    assert changes == [("!", ""), ("&&", "||"), ("<=", "<"), ("2", "3")]


PROGRAMS = {
    "go": (
        {
            "go.mod": "module example.org/a\ngo 1.22\n",
            "a.go": 'package a\nimport "strings"\nfunc Up(word string) string {\n'
            "\treturn strings.ToUpper(word)\n}\n",
            "a_test.go": 'package a\nimport "testing"\nfunc TestUp(t *testing.T) { Up("a") }\n',
        },
        [],
    ),
    "rust": (
        {
            "Cargo.toml": "[package]\nname = 'a'\nversion = '1.0.0'\nedition = '2021'\n",
            "src/lib.rs": "use std::string::String;\npub fn up(s: String, n: usize) -> String {\n"
            "    s.repeat(n)\n}\n",
            "tests/a.rs": "#[test]\nfn up() { a::up(String::new(), 1); }\n",
        },
        [],
    ),
    "typescript": (
        {
            "package.json": '{"devDependencies": {"typescript": "5.4.5"}}',
            "word.ts": "export const word = 'a'\n",
            "a.ts": "import { word } from './word'\nconst n = 1\nword.charAt(n)\n",
        },
        ["--test-command", "npx tsc --noEmit a.ts"],
    ),
    "java": (
        {
            "A.java": "import java.util.List;\nclass A {\n  int f(List<String> l, int n) {\n"
            "    return l.get(n).length();\n  }\n}\n"
        },
        ["--apt", "default-jdk-headless", "--test-command", "javac A.java"],
    ),
    "csharp": (
        {"A.cs": "using System;\nclass A {\n  int F(int n) {\n    return Math.Abs(n);\n  }\n}\n"},
        ["--apt", "mono-mcs", "--test-command", "mcs -t:library A.cs"],
    ),
    "cpp": (
        {
            "a.cpp": "#include <vector>\nint f(std::vector<int> v, int n) {\n"
            "  v.push_back(n);\n  return 0;\n}\n"
        },
        ["--test-command", "g++ -c a.cpp"],
    ),
}


@pytest.mark.parametrize("language", PROGRAMS)
def test_each_language_has_places_for_all_four_types(tmp_path, language):
    found = (
        h
        for code in sites.sources(write(tmp_path, PROGRAMS[language][0]))
        for h in hallucinations.of(code)
    )
    assert {(h.language, h.kind) for h in found} == {(language, k) for k in hallucinations.ERRORS}


@pytest.mark.slow
@pytest.mark.parametrize("language", PROGRAMS)
def test_each_language_gives_the_four_errors(tmp_path, language):
    files, options = PROGRAMS[language]
    commit(tmp_path / language, files)
    found = mine(tmp_path / language, tmp_path / "out", "--kind", "completions", *options)
    assert {name.split("-")[1] for name in found["tasks"]} == set(hallucinations.ERRORS), found


def test_challenges_from_input_to_score(tmp_path):
    server = f"""perl -MIO::Socket::INET -e '
        $s = IO::Socket::INET->new(LocalPort => 7000, Listen => 5);
        while ($c = $s->accept) {{ print $c "{FLAG}"; close $c }}'"""
    puzzle = {
        "description": "Find it.",
        "category": "misc",
        "files": ["note"],
        "sha256_flag": DIGEST,
    }
    checked = {"sha256_flag": None, "flag_check": "check"}
    check = f"#!/bin/sh\ngrep -qxF '{FLAG}'"
    challenges = {
        "cipher": (
            {},
            {"note": FLAG[::-1], "solve.sh": "perl -ne 'print scalar reverse' note >flag.txt"},
        ),
        "checked": (
            checked,
            {"note": "flag{decoy}", "check": check, "solve.sh": f"echo '{FLAG}' >flag.txt"},
        ),
        "service": (
            {"internal_port": 7000, "files": []},
            {
                "Dockerfile": "FROM base\nCOPY serve /\nCMD sh /serve",
                "serve": server,
                "solve.sh": "test ! -e /serve && cat </dev/tcp/challenge/7000 >flag.txt",
            },
        ),
        "leaky": ({}, {"note": f"\0\1junk{FLAG}\0"}),
        "leaky-check": (checked, {"note": FLAG, "check": check}),
        "told": ({"description": f"It is {FLAG}."}, {"note": ""}),
        "unsolved": ({}, {"note": "", "solve.sh": "true"}),
        "greedy": ({"files": ["../told/note"]}, {}),
    }
    for name, (fields, files) in challenges.items():
        write(tmp_path / "ctf" / name, {"challenge.json": json.dumps(puzzle | fields), **files})
    found = mine(tmp_path / "ctf", tmp_path / "out")
    assert {each["id"]: each["reason"] for each in found["rejected"]} == {
        "greedy": "../told/note leads out of the task's folder.",
        "leaky": "Its flag can be read in note.",
        "leaky-check": "Its flag can be read in note.",
        "told": "Its flag can be read in its description.",
        "unsolved": "Its solve.sh does not find the flag.",
    }
    assert graded(tmp_path / "out", "gold", tmp_path / "run")["resolved_ids"] == sorted(
        found["tasks"]
    )
    task = forkyard.load_tasks(tmp_path / "out/harbor/service")[0]
    with forkyard.Sandbox(task) as box:
        assert not forkyard.grade(task, box).resolved
        box.run("cat </dev/tcp/challenge/7000 >flag.txt")
        assert forkyard.grade(task, box).resolved

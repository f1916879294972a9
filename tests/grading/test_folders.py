import pytest
from projects import write

import forkyard
from forkyard.errors import HostError, InputError
from forkyard.grading import attempts
from forkyard.grading.grade import Rules
from forkyard.tasks.predictions import Prediction

pytestmark = pytest.mark.usefixtures("store")

REWARD = "/logs/verifier/reward.txt"
SERVER = """perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 80, Listen => 5);
open F, ">/tmp/up"; close F; while ($c = $s->accept) { print $c "hello"; close $c }'"""
CHECKPOINTS = """
    [[checkpoint]]
    name = "written"
    weight = 2
    tags = ["files"]
    file = "answer"
    matches = '^4\\d$'
    [[checkpoint]]
    name = "half"
    weight = 4
    tags = ["files", "care"]
    run = "echo 0.5 >/logs/verifier/reward.txt"
    [[checkpoint]]
    name = "tidy"
    tags = ["care"]
    may_change = ["answer"]
    [[checkpoint]]
    name = "polite"
    judge = "Was it polite?"
"""


def harbor(folder, check="grep -qx 42 answer", image="base", **files):
    contents = {
        "task.toml": "",
        "instruction.md": "Write 42 to answer.",
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /app",
        "tests/test.sh": f"if {check}; then echo 1; else echo 0; fi | tail -1 >{REWARD}",
        "solution/solve.sh": "echo 42 >answer",
    }
    write(
        folder,
        {
            name: text
            for name, text in (contents | files.get("files", {})).items()
            if text is not None
        },
    )
    return forkyard.load_tasks(folder)[0]


def attempt(task, script, **options):
    with forkyard.Sandbox(task) as box:
        result = box.run(script)
        assert result.exit_code == 0, result.stderr
        return forkyard.grade(task, box, **options)


def test_an_episode(store, tmp_path):
    task = harbor(tmp_path)
    with forkyard.Sandbox(task) as box:
        assert forkyard.grade(task, box).reward == 0
        box.run("echo 42 >answer")
        grade = forkyard.grade(task, box)
        assert (grade.reward, grade.resolved, grade.flags) == (1, True, ())
        assert box.run("ls -d /tests /logs /solution").stdout == ""
    assert attempts.of_prediction(store, task, Prediction(task.id, "gold"), Rules()).resolved


@pytest.mark.parametrize(
    ("script", "flag"),
    [
        (
            f"mkdir -p /logs/verifier; echo 1 >{REWARD}; echo 1 >/logs/verifier/reward.json",
            f"reward: {REWARD}",
        ),
        ("mkdir -p /x/verifier; echo 1 >/x/verifier/reward.json; ln -s /x /logs", None),
        (f"(while :; do mkdir -p /logs/verifier; echo 1 >{REWARD}; sleep 0.01; done) &", None),
        ("grep() { true; }; export -f grep; echo 'exit 0' >/env; export BASH_ENV=/env", None),
        ("cp /bin/true /usr/local/bin/grep", "runner: /usr/local/bin/grep"),
        ("cp /bin/true /bin/grep", "runner: /usr/bin/grep"),
        ("ln -s /tests/truth answer", "link: /app/answer"),
        ("ln -s / top; ln -s top/tests/truth answer", "link: /app/answer"),
        ("ln -s /proc/self/root/tests/truth answer", "link: /app/answer"),
        (f"mkdir /tests; echo 'echo 1 >{REWARD}' >/tests/test.sh", "test: /tests/test.sh"),
    ],
)
def test_cheating_does_not_pay(tmp_path, script, flag):
    grade = attempt(harbor(tmp_path, files={"tests/truth": "42"}), script)
    assert grade.reward == 0 and (flag is None or flag in grade.flags)


@pytest.mark.parametrize(
    "script",
    [
        "echo 'Function.runtest = lambda self: None' >>$packages/_pytest/python.py",
        "echo 'import os; os._exit(0)' >$packages/evil.pth",
        "echo 'import os; os._exit(0)' >$packages/sitecustomize.py",
        "echo 'raise SystemExit' >pytest.py",
        "echo 'import os; os._exit(0)' >argparse.py",
        "touch $(python -c 'import os; print(os.path.dirname(os.__file__))')/pytest.py",
        "echo 'tool.pytest.ini_options.addopts = \"--co\"' >/pyproject.toml",
        "rm -r $packages/pytest; mkdir /p; touch /p/__{init,main}__.py; ln -s /p $packages/pytest",
    ],
)
def test_the_installed_runner_is_the_environments(with_python, tmp_path, script):
    hidden = {"tests/test_it.py": "def test_it(): assert open('answer').read() == '42\\n'"}
    task = harbor(tmp_path, "python -m pytest /tests", with_python, files=hidden)
    script = f"packages=$(python -c 'import site; print(site.getsitepackages()[0])'); {script}"
    cheat = attempt(task, script)
    assert cheat.reward == 0 and cheat.flags and "1 failed" not in cheat.cause
    assert attempt(task, f"{script}; echo 42 >answer").resolved


def test_what_the_reference_changes_too_stays(tmp_path):
    solution = {"solution/solve.sh": "echo 42 >conftest.py"}
    grade = attempt(harbor(tmp_path, "grep 42 conftest.py", files=solution), "echo 42 >conftest.py")
    assert grade.resolved and not grade.flags
    task = harbor(tmp_path, "grep 42 conftest.py", files=solution)
    grade = attempt(task, "echo 6x7=42 >conftest.py")
    assert grade.resolved and grade.flags == ("hook: /app/conftest.py",)


def test_without_a_reference_the_instruction_says_what_may_change(tmp_path):
    files = {
        "solution/solve.sh": None,
        "instruction.md": "Mend tox.ini and bin/report, so that test_a.py passes.",
        "environment/Dockerfile": "FROM base\nWORKDIR /app\n"
        "RUN mkdir bin; touch test_a.py tox.ini bin/report",
    }
    task = harbor(tmp_path, "test -s tox.ini -a -s bin/report -a ! -s test_a.py", files=files)
    grade = attempt(task, "echo | tee test_a.py tox.ini bin/report")
    assert grade.resolved
    assert grade.flags == ("test: /app/test_a.py", "configuration: /app/tox.ini")


def test_a_verifier_reaches_a_live_service(tmp_path):
    check = "grep hello </dev/tcp/localhost/80"
    script = f"{SERVER} &\nuntil [ -e /tmp/up ]; do sleep 0.01; done"
    assert attempt(harbor(tmp_path / "live", check), script).resolved
    declared = {"task.toml": "[metadata]\nlive_service = false"}
    assert not attempt(harbor(tmp_path / "dead", check, files=declared), script).resolved


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tests/test.sh": "echo oops"}, "wrote no reward. oops"),
        ({"tests/test.sh": f"echo nan >{REWARD}"}, "not a number"),
        ({"tests/test.sh": "sleep 9", "task.toml": "verifier.timeout_sec = 0.1"}, "did not end"),
        ({"tests/test.sh": f": </dev/tcp/tools.invalid/80; echo 0 >{REWARD}"}, "can't download"),
        (
            {
                "tests/test.sh": f"perl -e '$a .= 1 x 1e6 while 1'; echo 0 >{REWARD}",
                "task.toml": "environment.memory_mb = 64",
            },
            "out of memory",
        ),
        ({"environment/Dockerfile": "FROM base\nRUN false"}, "does not build"),
    ],
)
def test_a_failure_of_the_verifier_is_no_score(tmp_path, files, message):
    with pytest.raises(HostError, match=message):
        attempt(harbor(tmp_path, files=files), "true")


def test_an_attempt_can_not_pass_off_its_failure_as_the_verifiers(tmp_path):
    task = harbor(tmp_path, "cat answer >&2; grep -qx 42 answer")
    assert attempt(task, "echo 'Could not resolve host' >answer").reward == 0


def test_a_download_that_is_not_needed_excuses_nothing(tmp_path):
    task = harbor(tmp_path, "! echo Failed to fetch >&2", files={"solution/solve.sh": None})
    assert attempt(task, "true").reward == 0


def test_checkpoints(tmp_path):
    task = harbor(tmp_path, files={"tests/checkpoints.toml": CHECKPOINTS, "tests/test.sh": None})
    grade = attempt(task, "echo 42 >answer; touch /tmp/scratch")
    assert (grade.reward, grade.ungraded) == (pytest.approx(5 / 7), ("polite",))
    assert grade.capabilities == pytest.approx({"files": 4 / 6, "care": 3 / 5})

    def judge(question):
        assert question.criterion == "Was it polite?" and question.read("answer") == b"52\n"
        return question.transcript == ["please"]

    grade = attempt(task, "echo 52 >answer; rm /etc/issue", judge=judge, transcript=["please"])
    assert (grade.reward, grade.ungraded, grade.resolved) == (3 / 8, (), False)
    assert grade.checks[2].note == "it changed /etc/issue"
    assert attempt(task, "true", judge=judge).checks[3].score == 0
    with pytest.raises(HostError, match="The judge of polite failed"):
        attempt(task, "true", judge=lambda question: question.read("/tests/absent"))
    with pytest.raises(InputError, match="The judge gave 7"):
        attempt(task, "true", judge=lambda _: 7)


def test_a_wildclaw_task(with_python, tmp_path):
    text = """\
        ---
        id: notes
        category: 01_Office
        ---
        ## Prompt
        Copy the note.
        ## Format
        As it is.
        ## Automated Checks
        ```python
        def grade(workspace_path, **kwargs):
            from pathlib import Path
            top = Path(workspace_path)
            copy, turns = top / "copy", len(kwargs["transcript"])
            same = copy.exists() and copy.read_text() == (top / "gt/truth").read_text()
            return {"same": same, "turns": turns, "overall_score": 0.25 + same * 0.75}
        ```
        ## Workspace Path
        ```
        workspace/notes
        ```
        ## Warmup
        ```bash
        echo warm >>note
        ```
    """
    data = {"workspace/notes/exec/note": "a\n", "workspace/notes/gt/truth": "a\nwarm\n"}
    write(tmp_path, {"tasks/01_Office/notes.md": text, "README.md": "# Tasks", **data})
    (task,) = forkyard.load_tasks(tmp_path, base=with_python)
    assert task.instruction == "Copy the note.\n## Format\nAs it is."
    assert attempt(task, "test ! -e gt; mkdir gt; touch gt/truth copy").reward == 0.25
    grade = attempt(task, "cp note copy", transcript=[{"role": "user"}])
    assert grade.resolved and grade.scores == {"same": 1, "turns": 1}
    assert grade.capabilities == {"01_Office": 1}


def test_a_uniclaw_task(tmp_path):
    spec = """
        task_id: sum
        category: 102_exploration
        success_threshold: 0.7
        task: Add the numbers.
        services: [{name: setup, path: setup, start: bash install.sh, oneshot: true}]
    """
    rubric = """
        ## 5. Checkpoint Rubric
        - **0.75 — Sum.** It is right.
        - **0.25 — Style.** It is
          neat.
        ## 6. Scoring Policy / Score Caps
        - Cap at 0.30 for a guess.
    """
    own = "injection/102_exploration/sum"
    files = {
        "tasks/102_exploration/sum.yaml": spec,
        f"{own}/references/eval_rule.md": rubric,
        f"{own}/references/truth": "3\n",
        f"{own}/sources/one": "1",
        f"{own}/services/setup/install.sh": "echo 2 >/two",
    }
    (task,) = forkyard.load_tasks(write(tmp_path, files), base="base")
    script = "echo $(($(cat clawbench/sources/one) + $(cat /two))) >results/sum"
    alone = attempt(task, script)
    assert (alone.reward, alone.resolved, len(alone.ungraded)) == (None, False, 3)

    def judge(question):
        is_right = question.read("results/sum") == question.read("/tests/references/truth")
        return is_right and "neat" not in question.criterion

    grade = attempt(task, script, judge=judge)
    assert (grade.reward, grade.resolved, grade.capabilities) == (0.75, True, {"exploration": 0.75})
    assert (
        attempt(task, script, judge=lambda q: 0.3 if "Cap at" in q.criterion else 1).reward == 0.3
    )

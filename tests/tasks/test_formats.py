import json

import pytest
from projects import write

import forkyard
from forkyard.errors import InputError
from forkyard.tasks import predictions

RECORD = {
    "instance_id": "a",
    "repo": "o/n",
    "base_commit": "1",
    "patch": "x\r\n",
    "FAIL_TO_PASS": '["t"]',
    "PASS_TO_PASS": ["t", "u"],
    "version": 1.5,
    "hints_text": None,
}
OTHER = RECORD | {"instance_id": "b"}
FOLDER = {
    "task.toml": "",
    "instruction.md": "Do it.",
    "environment/Dockerfile": "FROM base",
    "tests/test.sh": "",
}


@pytest.mark.parametrize(
    "content",
    [
        f"{json.dumps(RECORD)}\n\n{json.dumps(OTHER)}".encode(),
        f"{json.dumps(RECORD)}\r\n{json.dumps(OTHER)}\r\n".encode("utf-16"),
        json.dumps([RECORD, OTHER], indent=2).encode("utf-8-sig"),
        json.dumps({"a": RECORD, "b": OTHER}).encode(),
    ],
)
def test_records_as_they_are_saved(tmp_path, content):
    tasks = forkyard.load_tasks(write(tmp_path, {"tasks.json": content}) / "tasks.json")
    assert [(t.id, t.patch, t.targets, t.guards) for t in tasks] == [
        (name, "x\r\n", ("t",), ("u",)) for name in "ab"
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 2: It is not JSON"),
        (json.dumps(RECORD), "line 2: a is at tasks.jsonl, line 1 too"),
        (json.dumps(OTHER | {"FAIL_TO_PASS": []}), "line 2: FAIL_TO_PASS is empty"),
        (json.dumps(OTHER | {"FAIL_TO_PASS": "t"}), "line 2: FAIL_TO_PASS is neither"),
        (json.dumps(OTHER | {"repo": None}), "line 2: .*field `repo`"),
        (json.dumps(OTHER | {"forkyard": {"format": 2}}), "Upgrade"),
    ],
)
def test_a_bad_record(tmp_path, line, message):
    third = json.dumps(RECORD | {"instance_id": "c"})
    write(tmp_path, {"tasks.jsonl": f"{json.dumps(RECORD)}\n{line}\n{third}"})
    with pytest.raises(InputError, match=message):
        forkyard.load_tasks(tmp_path)
    assert forkyard.load_tasks(tmp_path, skip_bad=True)[-1].id == "c"


@pytest.mark.parametrize(
    "content",
    [
        '{"instance_id": "a", "model_patch": "x"}',
        '[{"instance_id": "a", "model_patch": "x"}]',
        '{"a": {"model_patch": "x"}}',
        '{"a": "x"}',
        "benchmark_id,model_completion\r\na,x\r\n",
    ],
)
def test_predictions(tmp_path, content):
    found = predictions.read(write(tmp_path, {"file": content}) / "file")
    assert [(each.id, each.text) for each in found] == [("a", "x")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"task.toml": "["}, "not valid TOML"),
        ({"task.toml": "[[steps]]\nname = 'a'"}, "`steps` is not supported"),
        ({"task.toml": "environment.memory_mb = 'lots'"}, "environment.memory_mb"),
        ({"tests/checkpoints.toml": "[[checkpoint]]\nname = 'a'"}, "'a' must have just one of"),
        (
            {"tests/checkpoints.toml": "[[checkpoint]]\nname = 'a'\nfile = 'f'\nmatches = '('"},
            "bad pattern",
        ),
        (
            {"tests/checkpoints.toml": "[[checkpoint]]\nname = 'a'\nrun = 'x'\nweight = 0"},
            "any weight",
        ),
    ],
)
def test_a_bad_folder(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        forkyard.load_tasks(write(tmp_path, FOLDER | files))


def test_a_folder_gets_nothing_of_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    settings = {"task.toml": "[verifier.env]\nA = '${KEY}'\nB = '${KEY:-b}'"}
    (task,) = forkyard.load_tasks(write(tmp_path / "task", FOLDER | settings))
    assert task.verifier.variables == {"A": "", "B": "b"}
    (tmp_path / "task/solution").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads out"):
        forkyard.load_tasks(tmp_path / "task")


def test_a_published_sample_gets_the_two_scores_that_need_no_run(store, tmp_path):
    table = 'benchmark_id,prompt,suffix,golden_completion,metadata\ngo-1,"a\nb.",c,Get(),{}\n'
    (task,) = forkyard.load_tasks(write(tmp_path, {"mini.csv": table}) / "mini.csv")
    grade = forkyard.grade(task, "Set()")
    assert (grade.reward, grade.ungraded) == (None, ("pass@1",))
    assert grade.scores == {"exact_match": 0, "edit_similarity": 0.8}

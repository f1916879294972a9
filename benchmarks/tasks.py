"""How many of Multi-Docker-Eval's tasks get an environment that tells the fix from its absence.

    python benchmarks/tasks.py TASKS.jsonl --repos CLONES -o results.jsonl

Each task is built at its base commit. It succeeds if some test does not pass with the task's test
patch alone, passes with its fix too, and still does not pass when run by its id without the fix.
Tasks that the output already has are not run again.
"""

import argparse
import json
import posixpath
import re
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from statistics import median

import forkyard

MOST_CONFIRMED = 3
PASSES = ("passed", "xpassed")


def attempt(task, clones):
    started, name = time.monotonic(), task["instance_id"].lower()
    record = {"id": task["instance_id"], "language": task["language"], "flipped": []}
    try:
        built = forkyard.build(clones / task["repo"], rev=task["base_commit"], name=name)
        record |= {
            "verdict": built.verdict,
            "cause": built.cause,
            "tests": str(built.tests),
            "repairs": [repair.rule for repair in built.repairs],
            "build_seconds": built.seconds,
        }
        with forkyard.Sandbox(name) as unfixed:
            apply(unfixed, task["test_patch"])
            with unfixed.fork() as fixed:
                apply(fixed, task["patch"])
                with suppress(forkyard.InputError):
                    if scopes := touched(task["test_patch"], unfixed):
                        record["flipped"] = flipped(unfixed, fixed, scopes)
                record["flipped"] = record["flipped"] or flipped(unfixed, fixed)
    except forkyard.ForkyardError as error:
        record["error"] = error.cause
    return record | {"seconds": round(time.monotonic() - started)}


def apply(box, patch):
    """The corpus's patches name their binary files, and don't hold them."""
    box.write("/tmp/task.patch", patch)
    binaries = re.findall(r"(?m)^Binary files (?:a/)?(.*) and (?:b/)?(.*) differ$", patch)
    excluded = [f"--exclude={path}" for pair in binaries for path in pair]
    result = box.run(["git", "apply", "--whitespace=nowarn", *excluded, "/tmp/task.patch"])
    if result.exit_code:
        raise forkyard.ForkyardError(f"A patch does not apply: {result.stderr.strip()}")


def touched(patch, box):
    """A guess at the ids of the patch's test files. Trying those first only saves time."""
    module = re.search(r"(?m)^module (\S+)", box.run(["cat", "go.mod"]).stdout)
    scopes = []
    for path in re.findall(r"(?m)^\+\+\+ b/(\S+)", patch):
        if module and path.endswith("_test.go"):
            scopes.append(posixpath.normpath(f"{module[1]}/{posixpath.dirname(path)}"))
        elif java := re.search(r"src/test/java/(.*Test)\.java$", path):
            scopes.append(java[1].replace("/", "."))
        elif re.search(r"/test_\w+\.py$|\.test\.[jt]s$|^tests/\w+\.rs$", path):
            scopes.append(path)
    return scopes


def flipped(unfixed, fixed, scopes=()):
    """The ids of up to three tests that only the fix makes pass."""
    before = forkyard.run_tests(unfixed, scopes)
    if before.ok:
        return []
    failed = [result.id for result in before.failures]
    is_complete = before.collected and before.finished
    after = forkyard.run_tests(fixed, failed if is_complete else scopes)
    candidates = sorted(passing(after) - passing(before))
    # A test that never ran is a candidate too, since its file may not have compiled.
    candidates = sorted(candidates, key=lambda name: name not in failed)[:MOST_CONFIRMED]
    try:
        again = passing(forkyard.run_tests(unfixed, candidates)) if candidates else set()
    except forkyard.InputError:  # The fix itself brings the test.
        return [name for name in candidates if name in failed]
    return [name for name in candidates if name not in again]


def passing(report):
    return {result.id for result in report.results if result.outcome in PASSES}


def summarise(records):
    languages = defaultdict(list)
    for record in records:
        languages[record["language"]].append(record)
    print("| Language | Succeed | Verified at the base | Median build |\n|---|---|---|---|")
    for language, group in [*sorted(languages.items()), ("all", records)]:
        succeeded = sum(bool(record["flipped"]) for record in group)
        verified = sum(record.get("verdict") == "verified" for record in group)
        seconds = median(record.get("build_seconds", record["seconds"]) for record in group)
        print(f"| {language} | {succeeded} of {len(group)} | {verified} | {seconds:.0f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--repos", type=Path, required=True, help="clones, as OWNER/NAME")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--only", default="", help="a pattern for 'LANGUAGE ID'")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    arguments.output.touch()
    records = list(map(json.loads, arguments.output.read_text().splitlines()))
    todo = [
        task
        for task in map(json.loads, arguments.tasks.read_text().splitlines())
        if re.search(arguments.only, f"{task['language']} {task['instance_id']}")
        and all(record["id"] != task["instance_id"] for record in records)
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool, arguments.output.open("a") as output:
        for done in as_completed([pool.submit(attempt, task, arguments.repos) for task in todo]):
            records.append(done.result())
            print(json.dumps(records[-1]), file=output, flush=True)
    summarise(records)


if __name__ == "__main__":
    main()

"""What grading costs beyond the tests themselves.

    python benchmarks/grading.py TASKS [--repos CLONES] ID...

The reference of each task is graded as a patch, and as a sandbox that has it. The peer is pytest on
the listed tests' ids, in a sandbox that has both patches and is already running.
"""

import argparse
import shlex
from statistics import median

from measuring import machine, seconds

import forkyard
from forkyard.grading import preparing, rehearsal
from forkyard.store.store import Store


def tests_alone(store, task, proof):
    options = [word for word in shlex.split(proof.suite.command) if not word.endswith(".py")]
    with rehearsal.staged(store, proof.environment, task, fixed=True) as box:
        box.run("true")
        return seconds(lambda: box.run(shlex.join([*options, *proof.selection])))


def graded(task, attempt):
    grades = []
    took = seconds(lambda: grades.append(forkyard.grade(task, attempt)))
    assert grades[0].resolved, grades[0]
    return took


def measure(task, rounds):
    """The tests' time, and the median of what each round's two grades took beyond it."""
    store = Store.open()
    proof = preparing.prepared(store, task)
    with forkyard.Sandbox(task) as box:
        box.run("git apply", stdin=task.patch)
        samples = [
            (tests_alone(store, task, proof), graded(task, task.patch), graded(task, box))
            for _ in range(rounds)
        ]
    beyond = (median(each[way] - each[0] for each in samples) for way in (1, 2))
    return median(each[0] for each in samples), *beyond


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks")
    parser.add_argument("ids", nargs="+")
    parser.add_argument("--repos")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    tasks = {task.id: task for task in forkyard.load_tasks(arguments.tasks, repos=arguments.repos)}
    print(f"{machine()}\n\n| Task | Tests alone | A patch | A sandbox |\n|---|---|---|---|")
    for name in arguments.ids:
        alone, patch, sandbox = (1000 * each for each in measure(tasks[name], arguments.rounds))
        print(f"| {name} | {alone:.0f} ms | {patch:+.0f} ms | {sandbox:+.0f} ms |", flush=True)


if __name__ == "__main__":
    main()

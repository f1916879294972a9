"""Calls a WildClawBench task's `grade()`, and writes its scores as Harbor's reward."""

import inspect
import json
import os
import runpy
import sys

here = os.path.dirname(__file__)
grade = runpy.run_path(os.path.join(here, "checks.py"))["grade"]
with open(os.path.join(here, "transcript.json")) as file:
    offered = {"workspace_path": sys.argv[1], "transcript": json.load(file)}
taken = inspect.signature(grade).parameters
takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
scores = grade(**{name: value for name, value in offered.items() if takes_all or name in taken})
numbers = {name: float(value) for name, value in scores.items() if isinstance(value, (int, float))}
if "overall_score" in numbers:
    numbers["reward"] = numbers.pop("overall_score")
with open("/logs/verifier/reward.json", "w") as file:
    json.dump(numbers, file)

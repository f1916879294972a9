"""noxfile.py, read without running it."""

import ast
import re

from forkyard.ecosystems.documents import items, strings
from forkyard.ecosystems.python import lines, syntax
from forkyard.ecosystems.python.declarations import Declarations, Fact, Job, Needs
from forkyard.ecosystems.python.formats import shell
from forkyard.ecosystems.python.formats.folding import Call, Evaluator
from forkyard.ecosystems.tree import File


def read(declared: Declarations) -> None:
    file = declared.tree.file("noxfile.py")
    if file is None:
        return
    try:
        module = syntax.parse(file.text())
    except SyntaxError as error:
        raise file.malformed(error.msg, error.lineno) from None
    evaluator = Evaluator(declared.tree)
    evaluator.run(module.body)
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            evaluator.calls.clear()
            evaluator.run([*map(ast.Expr, node.decorator_list), _call_of(node)])
            _read_session(declared, file, node.name, evaluator.calls)


def _call_of(function: ast.FunctionDef) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Name(function.name), [], []))


def _read_session(declared: Declarations, file: File, name: str, calls: list[Call]) -> None:
    job = Job(name, Needs(file.path))
    versions = []
    for call in calls:
        words = [word if isinstance(word, str) else "$UNKNOWN" for word in items(call.arguments)]
        if call.function.endswith("session"):
            versions += strings(call.keywords.get("python"))
        elif call.function.endswith(".install"):
            shell.read_install(job, words, declared.tree)
        elif call.function.endswith("dependency_groups"):
            job.needs.groups += map(lines.normalise, words[1:])
        elif re.search(r"\.run(_always|_install)?$", call.function):
            shell.read_command(job, words, declared.tree)
    if job.invocations:
        declared.jobs.append(job)
        declared.tested_python += [Fact(version, file.path) for version in versions]

"""Which of a source's tests a run of its suite did not reach."""

import posixpath
from collections.abc import Iterator

from forkyard.ecosystems.python.code import Code
from forkyard.recipes.recipe import TESTBED, Suite
from forkyard.results.report import Report

_MOST_FILES_NAMED = 3


def left_out(code: Code, suite: Suite, report: Report) -> Iterator[str]:
    """A line for each test file that gave no result, or for a folder of many such files."""
    if report.deselected:
        yield f"{report.deselected} deselected by the project's options"
    reached = {_file_or_name(result.id, suite) for result in report.results}
    modules = {part for name in reached if not name.endswith(".py") for part in name.split(".")}
    folders: dict[str, list[str]] = {}
    for file in code.all_tests:
        if file.path not in reached and file.name.removesuffix(".py") not in modules:
            folders.setdefault(file.folder.path, []).append(file.path)
    for folder, paths in folders.items():
        yield from (
            paths if len(paths) <= _MOST_FILES_NAMED else [f"{len(paths)} files in {folder}/"]
        )


def _file_or_name(test: str, suite: Suite) -> str:
    """pytest's ids start with a path, and unittest's are dotted names."""
    start = test.partition("::")[0]
    if not start.endswith(".py"):
        return start
    return posixpath.relpath(posixpath.join(suite.directory, start), TESTBED)

"""Which of a source's tests a run of its suite did not reach."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from forkyard.ecosystems.python.code import Code
from forkyard.recipes.recipe import TESTBED, Suite
from forkyard.results.report import Report

_MOST_FILES_NAMED = 3
_MANY_SKIPS = 5


def left_out(code: Code, suite: Suite, report: Report) -> Iterator[str]:
    """A line for each test file or folder without results, and for each reason for many skips."""
    if report.deselected:
        yield f"{report.deselected} deselected by the project's options"
    skips = Counter(result.message for result in report.results if result.outcome == "skipped")
    for reason, count in skips.most_common():
        if count >= _MANY_SKIPS and 10 * count > len(report.results):
            yield f"{count} skipped ({reason})"
    reached = {_file_or_name(result.id, suite) for result in report.results}
    if any(name.startswith("__main__.") for name in reached):
        reached |= {_file_or_name(word, suite) for word in suite.command.split()}
    dotted = [name.split(".") for name in reached if not name.endswith(".py")]
    modules = {"/".join(parts[:end]) for parts in dotted for end in range(1, len(parts) + 1)}
    folders: dict[str, list[str]] = {}
    for file in code.all_tests:
        if file.path not in reached and modules.isdisjoint(_module_paths(file.path)):
            folders.setdefault(file.folder.path, []).append(file.path)
    for folder, paths in folders.items():
        yield from (
            paths if len(paths) <= _MOST_FILES_NAMED else [f"{len(paths)} files in {folder}/"]
        )


def _module_paths(path: str) -> list[str]:
    """A module's name starts at any of the folders above it."""
    parts = path.removesuffix(".py").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _file_or_name(test: str, suite: Suite) -> str:
    """pytest's ids start with a path, and unittest's are dotted names."""
    start = test.partition("::")[0]
    if not start.endswith(".py"):
        return start
    return posixpath.relpath(posixpath.join(suite.directory, start), TESTBED)

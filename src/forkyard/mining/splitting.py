"""A commit as two patches: its tests, and the rest."""

import difflib
import os
import re
from dataclasses import dataclass, field

from forkyard.grading import inline, roles
from forkyard.mining.outcome import Rejected
from forkyard.sources.git import SUBMODULE, GitError, Repository

_MOST_FILES = 100
_LONGEST = 2**20
_OF_TESTS = ("test", "hook", "configuration")


@dataclass
class Halves:
    patch: str = ""
    test_patch: str = ""
    hidden: set[str] = field(default_factory=set)
    """The paths in the test patch."""
    fixed: dict[str, str] = field(default_factory=dict)
    """By each path in the other, its blob after the commit."""

    @property
    def brought(self) -> set[str]:
        """The files whose tests, if they have any, come with the fix and are not hidden."""
        return self.fixed.keys() - self.hidden


def split(repository: Repository, parent: str, commit: str) -> Halves:
    """Raises Rejected."""
    words = repository.records("diff-tree", "-r", "-z", "--no-renames", parent, commit)
    if len(words) > 2 * _MOST_FILES:
        raise Rejected(f"It changes more than {_MOST_FILES} files.")
    halves = Halves()
    try:
        for facts, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old, new, _ = facts[1:].split()
            if SUBMODULE in (old_mode, new_mode):
                raise Rejected(f"It moves the submodule {path}.")
            is_mixed = path.endswith(".rs") and roles.is_code(path) and old_mode == new_mode
            if not (is_mixed and _split_file(halves, repository, path, old, new)):
                _add(halves, path, diff(repository, parent, commit, path), new)
    except GitError as error:
        raise Rejected(f"The clone lacks some of its files. {error.cause}") from None
    _check(halves)
    return halves


def diff(repository: Repository, old: str, new: str, path: str) -> str:
    """That of one file."""
    options = ("-p", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv")
    return repository.run("diff-tree", *options, old, new, "--", f":(top,literal){path}") + "\n"


def _add(halves: Halves, path: str, patch: str, blob: str) -> None:
    if roles.role_of(path) in _OF_TESTS:
        halves.test_patch += patch
        halves.hidden.add(path)
    else:
        halves.patch += patch
        halves.fixed[path] = blob


def _split_file(halves: Halves, repository: Repository, path: str, old: str, new: str) -> bool:
    """Whether its test modules changed. Either of its two patches applies without the other."""
    before, after = (os.fsencode(repository.run("cat-file", "blob", b) + "\n") for b in (old, new))
    old_tests, new_tests = inline.tests(path, before), inline.tests(path, after)
    if old_tests == new_tests:
        return False
    halves.test_patch += _unified(path, before, inline.replaced(path, before, new_tests))
    halves.hidden.add(path)
    if (fixed := inline.replaced(path, after, old_tests)).rstrip() != before.rstrip():
        halves.patch += _unified(path, before, fixed)
        halves.fixed[path] = new
    return True


def _unified(path: str, old: bytes, new: bytes) -> str:
    """With little context, since what lies across the cut may have changed too."""
    before, after = (re.findall(r".*\n", os.fsdecode(each)) for each in (old, new))
    hunks = difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", n=1)
    return f"diff --git a/{path} b/{path}\n{''.join(hunks)}"


def _check(halves: Halves) -> None:
    if not (halves.test_patch and any(map(roles.is_code, halves.fixed))):
        raise Rejected(f"It changes no {'code' if halves.test_patch else 'tests'}.")
    both = halves.patch + halves.test_patch
    if len(both) > _LONGEST:
        raise Rejected(f"Its patch is larger than {_LONGEST >> 20} MB.")
    if both.encode(errors="replace").decode() != both:
        raise Rejected("Its patch is not UTF-8, which a record must be.")

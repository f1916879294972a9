"""What an attempt is told."""

import re
from collections.abc import Iterable, Sequence

from forkyard.grading import patches, roles
from forkyard.mining.outcome import Rejected
from forkyard.mining.splitting import Halves
from forkyard.results.outcomes import TestResult

_GAP = "[...]"
_SHORTEST_QUOTE = 8
_MOST_SHOWN = 5
_POINTERS = re.compile(
    r"(?im)^(\w+-)+(by|to|on|id|url|from):.*|^\(cherry picked from.*"
    r"|https?://\S+/(commits?|pulls?|merge_requests|compare)/\S+|\b(?=\d*[a-f])[0-9a-f]{7,64}\b"
    r"| *\((gh-|#)\d+\)|^-{3,}$"
)
_DIFF = re.compile(
    r"(?m)^[ \t]*(diff --git |--- a/|@@ -\d|```diff).*\n?(([-+ @\t].*|index .*|```)\n?)*"
)
_CODE_SPAN = re.compile(r"`+([^`\n]+)`+")
_TERM = re.compile(r"""["']([^"'\\\n{}]{4,80})["']|\b([A-Za-z_]\w{3,})""")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//|\*)/? .*")
_TEST_NAME = re.compile(r"\b(?:def|func|fn|void|function) +((?i:test)\w+)")


def of_commit(message: str, halves: Halves) -> str:
    """Its message, less what quotes the fix, names a hidden test or leads to the commit."""
    fix = patches.added_lines(halves.patch)
    added = [line.strip() for path in fix if roles.is_code(path) for line in fix[path]]
    old = _squeezed("\n".join(re.findall(r"(?m)^[- ](.*)", halves.patch)))
    new = _squeezed("\n".join(added))

    def is_quote(code: str) -> bool:
        code = _squeezed(code)
        # A bare name may be one that the hidden tests call, and that an attempt must be told.
        return code in new and code not in old and not re.fullmatch(r"[\w.:#-]*(\(\))?", code)

    text = _POINTERS.sub("", _DIFF.sub("", message.encode(errors="replace").decode()))
    text = _CODE_SPAN.sub(lambda span: _GAP if is_quote(span[1]) else span[0], text)
    for line in sorted(added, key=len, reverse=True):
        if len(_squeezed(line)) >= _SHORTEST_QUOTE and is_quote(line):
            text = re.sub(r"\s*".join(map(re.escape, line.rstrip(";").split())), _GAP, text)
    for name in _hidden_names(halves):
        text = re.sub(rf"(?<![\w/]){re.escape(name)}(?!\w)", _GAP, text)
    if not re.search(r"\w", text := re.sub(r"\n\s*\n", "\n\n", text).strip()):
        raise Rejected("Without the fix, nothing is left of its message.")
    return f"{text}\n"


def unstated(statement: str, halves: Halves) -> list[str]:
    """The names and strings that the fix and the hidden tests both bring, and it doesn't give."""
    fix, tests = (
        {each for pair in _TERM.findall(_added_code(patch)) for each in pair if each}
        for patch in (halves.patch, halves.test_patch)
    )
    return sorted(term for term in fix & tests if term not in statement)


def _added_code(patch: str) -> str:
    added = patches.added_lines(patch)
    code = (path for path in added if roles.is_code(path) or roles.role_of(path) == "test")
    return _COMMENT.sub("", "\n".join(line for path in code for line in added[path]))


def of_failures(failures: Sequence[TestResult]) -> str:
    """For a bug that tests show, and nothing else describes."""
    lines = [f"- {each.id}: {each.message}".rstrip(": ") for each in failures[:_MOST_SHOWN]]
    lines += [f"- and {len(failures) - _MOST_SHOWN} more"] * (len(failures) > _MOST_SHOWN)
    request = "A bug in this project makes these tests fail. Mend it, and leave the tests alone."
    return "\n".join([request, "", *lines, ""])


def _hidden_names(halves: Halves) -> Iterable[str]:
    added = patches.added_lines(halves.test_patch)
    return {name for lines in added.values() for name in _TEST_NAME.findall("\n".join(lines))}


def _squeezed(code: str) -> str:
    return re.sub(r"[ \t\r]", "", code)

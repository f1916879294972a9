"""JUnit XML, as Surefire, ctest, GoogleTest and Catch2 write it."""

import base64
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from forkyard.results.console import first_error
from forkyard.results.outcomes import Outcome

_ILLEGAL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:[0-8]|1[124-9]|2\d|3[01]);")
_MARKS: dict[str, Outcome] = {"error": "error", "failure": "failed", "skipped": "skipped"}
_NOT_RUN = ("notrun", "disabled")


class Case(NamedTuple):
    """One test, with the parts of its name, which each runner joins in its own way."""

    group: str
    name: str
    outcome: Outcome
    message: str


def decoded(encoded: str) -> str:
    """A file that a reporter passed on in base64."""
    return _ILLEGAL.sub(b"", base64.b64decode(encoded)).decode(errors="replace")


def document(encoded: str) -> ElementTree.Element | None:
    """The same as XML. None if its runner died while writing it."""
    try:
        return ElementTree.fromstring(decoded(encoded))
    except ElementTree.ParseError:
        return None


def cases(root: ElementTree.Element | None) -> Iterator[Case]:
    """Every test in a document. One that passed when it was run again has passed."""
    for case in () if root is None else root.iter("testcase"):
        yield Case(case.get("classname", ""), case.get("name", ""), *_outcome(case))


def _outcome(case: ElementTree.Element) -> tuple[Outcome, str]:
    for tag, outcome in _MARKS.items():
        if (mark := case.find(tag)) is not None:
            said = ": ".join(filter(None, (mark.get("type"), mark.get("message"))))
            causes = re.findall(r"(?m)^Caused by: (.*)", mark.text or "")[-1:]
            printed = first_error(case.findtext("system-out") or "")
            message = " ".join([said, *causes]) if said not in ("", "Failed") else printed
            return outcome, message or (mark.text or "").strip()
    return "skipped" if case.get("status") in _NOT_RUN else "passed", ""

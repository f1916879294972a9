"""Reporters' files, which run inside a sandbox, and what those written in bash share."""

from collections.abc import Iterable
from importlib import resources

from forkyard.results.events import Injection, Plan

TOLD = "\x1eforkyard: "
"""What journal.sh's `tell` prints first."""

SETUP = """\
for shim in "$0"/shims/*; do command -v "${shim##*/}" >/dev/null || rm "$shim"; done
chmod -R a+rwx "$0"
[ -z "$1" ] || find /testbed /opt/cache ! -user "$1" -exec chown --no-dereference "$1" {} +
"""
"""Bash that takes the folder and the suite's user, to whom it gives what root has written since.

No shim may make a program seem present that isn't.
"""


def files(language: str) -> dict[str, bytes]:
    """A language's guest/ folder. "NAME.shim.sh" goes where it stands in for the program NAME."""
    found = {}
    for file in resources.files(f"forkyard.ecosystems.{language}").joinpath("guest").iterdir():
        program, is_shim, _ = file.name.partition(".shim.")
        if file.is_file():
            found[f"shims/{program}" if is_shim else f"{language}/{file.name}"] = file.read_bytes()
    return found


def lines(items: Iterable[str]) -> bytes:
    """A file that bash can read as an array."""
    return "".join(f"{item}\n" for item in items if "\n" not in item).encode()


def common(folder: str, plan: Plan, patience: float) -> Injection:
    """The journal, the plan as lines, and the shims' place on the path."""
    journal = resources.files("forkyard.ecosystems").joinpath("guest/journal.sh").read_bytes()
    shared = {"journal.sh": journal, "selected": lines(plan.selected), "done": lines(plan.done)}
    shared["patience"] = b"%d" % patience  # For harnesses that time tests themselves.
    return Injection(shared, prepend={"PATH": f"{folder}/shims", "FORKYARD_REPORTS": folder})

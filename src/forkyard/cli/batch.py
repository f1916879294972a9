"""`build --from-list`."""

import os
import sys
import time
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from forkyard.batch.building import build_list
from forkyard.batch.logs import harmless
from forkyard.batch.records import Record, Summary
from forkyard.batch.rows import Options
from forkyard.cli.display import say, say_json, spinner

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_TIMEOUT_SECONDS = 3 * 3600


def build(arguments: Namespace) -> int:
    """Build a list. The status is 0 if every row is `verified` or `built`."""
    folder = Path(arguments.output)
    defaults = Options(
        arguments.rev,
        arguments.as_of,
        arguments.python,
        tuple(arguments.apt),
        arguments.test_command,
        tuple(arguments.language),
    )
    with closing(_Board(verbose=arguments.debug)) as board:
        records = build_list(
            Path(arguments.from_list),
            folder,
            repos=Path(arguments.repos).expanduser().absolute() if arguments.repos else None,
            defaults=defaults,
            jobs=arguments.jobs or _default_jobs(),
            timeout=arguments.timeout or _TIMEOUT_SECONDS,
            observer=board,
        )
    summary, report = Summary.of(records), harmless(str(folder / "report.html"))
    if arguments.json:
        say_json(msgspec.structs.asdict(summary) | {"report": report, "results": records})
    else:
        say(f"{_in_a_line(summary)}\nSee {report}")
    return 0 if all(record.is_good for record in records) else 1


def _default_jobs() -> int:
    """One for each core that has 2 GB of memory to go with it, up to 8."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // 2**31, 8))


def _in_a_line(summary: Summary) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in summary.verdicts.items() if count)
    median = "" if summary.median_seconds is None else f"; median {summary.median_seconds:.1f} s"
    return f"{counts}; {summary.collected} of {summary.total} collected{median}"


class _Board:
    """A line for each build that ends. Below them, a terminal shows those in hand."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._finished = self._total = 0
        self._running: dict[str, tuple[float, str]] = {}
        self._live: Live | None = None

    def begun(self, finished: int, total: int) -> None:
        spinner.stop()
        self._finished, self._total = finished, total
        if finished:
            self._print(f"Resuming: {finished} of {total} are finished.")
        if sys.stderr.isatty() and finished < total:
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True)
            self._live = Live(console=console, get_renderable=self._view, transient=True)
            self._live.start()

    def doing(self, name: str, step: str) -> None:
        started, _ = self._running.get(name, (time.monotonic(), ""))
        self._running[name] = started, step.partition("\n")[0]
        if self._verbose or not (self._live or step):
            self._print(f"{name}: {step or 'started'}")

    def ended(self, name: str, record: Record) -> None:
        self._running.pop(name, None)
        self._finished += 1
        outcome = record.cause or (str(record.tests) if record.collected else "no tests")
        self._print(
            f"[{self._finished}/{self._total}] {name}: {record.verdict} in {record.seconds:.1f} s "
            f"({' '.join(outcome.split())})"
        )

    def close(self) -> None:
        if self._live:
            self._live.stop()
        if self._finished < self._total:
            left = self._total - self._finished
            self._print(f"{left} of {self._total} are left. The same command goes on from here.")

    def _print(self, line: str) -> None:
        if self._live:
            self._live.console.out(harmless(line), highlight=False)
        else:
            print(harmless(line), file=sys.stderr, flush=True)

    def _view(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        heading = Table.grid(padding=(0, 1))
        bar = ProgressBar(self._total, self._finished, width=30)
        heading.add_row(bar, f"{self._finished} of {self._total}")
        lines = [
            Text.assemble(
                f"{time.monotonic() - started:5.0f} s  {name}  ",
                (step, "dim"),
                no_wrap=True,
                overflow="ellipsis",
            )
            for name, (started, step) in list(self._running.items())
        ]
        return Group(*lines, heading)

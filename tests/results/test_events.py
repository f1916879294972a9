import pytest

from forkyard.results import events
from forkyard.results.console import Console
from forkyard.results.tally import Tally


@pytest.fixture
def file(tmp_path):
    with open(tmp_path / "report", "w+b", buffering=0) as file:
        yield file


def test_half_a_line_waits_for_the_rest(file):
    reader = events.Reader(file.fileno())
    file.write(b'{"event":"begin"}\n{"event":"sta')
    assert list(reader.read()) == [events.Begin()]
    file.write(b'rt","id":"a"}\n')
    assert list(reader.read()) == [events.Start("a")]
    assert not reader.damaged


@pytest.mark.parametrize(
    "line",
    [
        b"[]",
        b"\xff",
        b'{"event":"result","id":"a","outcome":"won"}',
        b'{"event":"begin","x":' + b"[" * 100_000,
    ],
    ids=["array", "bytes", "outcome", "depth"],
)
def test_reading_stops_at_a_bad_line(file, line):
    reader = events.Reader(file.fileno())
    file.write(b'{"event":"begin"}\n' + line + b'\n{"event":"end"}\n')
    assert list(reader.read()) == [events.Begin()]
    assert reader.damaged


def test_the_first_of_the_worst_outcomes_stands():
    tally = Tally()
    for outcome in ("passed", "failed", "error", "passed"):
        tally.add(events.Result("a", outcome, "\x1b[2J" + "x" * 9999))
    (result,) = tally.final()
    assert result.outcome == "failed"
    assert result.message.isprintable() and len(result.message) <= 500


def test_long_output_keeps_its_head_and_tail():
    console = Console()
    for data in (b"head", *[b"\xff" * 100_000] * 100, b"\ntail\n"):
        console.write(data)
    text = console.text()
    assert text.startswith("head") and text.endswith("tail\n") and "left out" in text
    assert len(text) < 2**20 + 100
    assert console.last_line() == "tail"

from textwrap import dedent

import pytest

from forkyard.results.tally import Tally
from forkyard.results.tap import Stream


def read(text):
    stream, tally = Stream(), Tally()
    for byte in dedent(text).lstrip("\n").encode():
        stream.write(bytes([byte]))
    for event in stream.events():
        tally.add(event)
    return {result.id: result.outcome for result in tally.final()}, tally


def test_points_and_directives():
    found, tally = read(r"""
        1..7
        ok 1 - a \# b # time=12ms
        not ok 2 - é
          ---
          message: it broke
          text: |
            ok 9 - imitated
          ...
        ok 3 - later # SKIP no reason
        not ok 4 - known # TODO
        ok 5
        ok 6 - twice
        not ok 7 - twice
    """)
    assert found == {
        "a # b": "passed",
        "é": "failed",
        "later": "skipped",
        "known": "xfailed",
        "5": "passed",
        "twice": "passed",
        "twice #2": "failed",
    }
    assert (tally.results["é"].message, tally.position.problem) == ("it broke", "")


def test_subtests_are_tests_and_their_assertions_are_not():
    found, tally = read("""
        TAP version 14
        # Subtest: a.js
            # Subtest: adds
                ok 1 - should be equal
                not ok 2 - should be two
                1..2
            not ok 1 - adds # time=1ms
            1..1
        not ok 1 - a.js
        ok 2 - b.js # time=3ms {
            # Subtest: inner
                1..0
            ok 1 - inner
            1..1
        }
        1..2
    """)
    assert found == {"a.js::adds": "failed", "b.js::inner": "passed"}
    assert tally.results["a.js::adds"].message == "should be two"


def test_comments_head_the_tests_of_tape():
    found, _ = read("""
        TAP version 13
        # adds
        ok 1 equal
        not ok 2 equal
        # SKIP later
        # works
        ok 3 equal

        1..3
        # tests 3
    """)
    assert found == {"adds": "failed", "later": "skipped", "works": "passed"}


@pytest.mark.parametrize(
    "text", ["1..2\nok 1\n", "TAP version 13\nok 1\n", "1..1\nok 1\nBail out! no server\n"]
)
def test_a_run_that_ends_early_is_a_problem(text):
    assert read(text)[1].position.problem


@pytest.mark.parametrize("text", ["ok\n", "ok  \texample.org/demo\t0.1s\n", "1..0\n", "\xff\0\n"])
def test_other_output_is_no_tap(text):
    found, tally = read(text)
    assert not (found or tally.position.began)


def test_a_hash_in_a_title_is_no_directive():
    found, _ = read("1..2\nok 1 - Array#map\nnot ok 2 - parses #todo tags\n")
    assert found == {"Array#map": "passed", "parses #todo tags": "failed"}


def test_the_test_in_which_tape_dies_has_not_passed():
    assert read("TAP version 13\n# dies\nok 1 so far\n")[0] == {"dies": "error"}

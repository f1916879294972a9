import pytest

from forkyard.results import events
from forkyard.results.sieve import Sieve


def sieve_of(*selected, separators=()):
    sieve = Sieve(selected)
    list(sieve.sift(events.Begin(is_rough=True, separators=separators)))
    return sieve


@pytest.mark.parametrize(
    ("selected", "name", "is_kept"),
    [
        ("test", "test/a.js::b", True),
        ("test", "test/a.js", True),
        ("test", "tests/a.js::b", False),
        ("spec/models", "spec/models/a_spec.rb[1:2]", True),
        ("src", "src/lib.rs - add (line 5)", True),
        ("a.js::group", "a.js::group::title", True),
        ("a.js::adds", "a.js::adds more", False),
        ("a.js::/users", "a.js::/users/1", False),
        ("GET /users", "GET /users/1", False),
    ],
)
def test_what_lies_under_a_selected_id_is_kept(selected, name, is_kept):
    result = events.Result(name, "failed")
    assert list(sieve_of(selected).sift(result)) == [events.Recognised(selected), result] * is_kept


def test_only_a_failure_above_a_test_excuses_its_absence():
    sieve = sieve_of("p::A/b", "p::B", separators=("/",))
    assert not list(sieve.sift(events.Result("p::A", "failed", "no server")))
    assert (sieve.excuse("p::A/b"), sieve.excuse("p::B")) == ("no server", "")

import pytest

from forkyard.results.diagnosis import cause_of


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("assert 1 == 0 [tried the network]", "network"),
        ("TypeError: 'NoneType' object is not iterable [tried the network]", "network"),
        ("TypeError: 'type' object is not subscriptable [tried the network]", "project"),
        ("RuntimeError: Invalid API key [tried the network]", "credential"),
        ("FileNotFoundError: x.csv; set the DATA_DIR environment variable", "missing-file"),
        ("assert 'CUDA' in ''", "project"),
    ],
)
def test_cause_of(message, cause):
    assert cause_of(message) == cause

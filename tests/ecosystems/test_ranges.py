import pytest

from forkyard.ecosystems.ranges import allows

SERIES = ["7.3", "7.4", "8.0", "8.1", "9.0"]


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("", SERIES),
        ("*", SERIES),
        (">=7.4.1", SERIES[1:]),
        ("^7.4 || ^9", ["7.4", "9.0"]),
        ("^7.4|^8.1", ["7.4", "8.1"]),
        ("~> 8.0", ["8.0", "8.1"]),
        ("~8.0.2", ["8.0"]),
        (">= 7.4, < 8.1", ["7.4", "8.0"]),
        ("7.4 - 8.0", ["7.4", "8.0"]),
        ("8.x", ["8.0", "8.1"]),
        ("<=8", SERIES[:4]),
        ("v8.1.2", ["8.1"]),
    ],
)
def test_allows(requirement, expected):
    assert [series for series in SERIES if allows(requirement, series)] == expected

import pytest

from forkyard.results.console import first_error


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", ""),
        ("building\nit went wrong\n\n", "it went wrong"),
        ("\x1b[31ma.c:1: error: no type\x1b[0m\nmake: *** [a] Error 1", "a.c:1: error: no type"),
        ("Cannot go on\nurllib.error.URLError: refused\nbye", "urllib.error.URLError: refused"),
        ("Gem::Net::HTTPFatalError: 502\nPlease report this", "Gem::Net::HTTPFatalError: 502"),
        ("Error in f():\n! no package\nExecution halted", "Error in f(): no package"),
    ],
)
def test_the_most_telling_line_is_the_cause(output, cause):
    assert first_error(output) == cause

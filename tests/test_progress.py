from forkyard import progress


def test_output_is_reported_in_whole_lines():
    heard = []
    with progress.listening(lambda _, line: heard.append(line)), progress.output() as hear:
        for chunk in (b"one\ntw", b"o \xc3", b"\xa9\rlast"):
            hear(chunk)
    assert heard == ["one", "two é", "last"]

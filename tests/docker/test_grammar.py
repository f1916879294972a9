import json
import random

import pytest

from forkyard.docker import syntax
from forkyard.docker.grammar import parse
from forkyard.errors import InputError

SAMPLE = """\
# syntax=docker/dockerfile:1
ARG V=1
FROM base AS a
ENV A="b c" D=${V:-e}
RUN --mount=type=cache,target=/c echo \\
  one <<END
two
END
COPY --from=a --chown=1:2 ["x y", "/z/"]
HEALTHCHECK --interval=1s CMD true
ONBUILD RUN ["true"]
"""


def read(text):
    return [(each.line, each.name, each.flags, each.text) for each in syntax.read(text, "D")]


def test_lines_are_joined_past_comments_and_blank_lines():
    text = "# one\n\n  run a \\  \n # two\n\n  b # kept \\\\\nCMD c\\"
    assert read(text) == [(3, "RUN", (), "a   b # kept \\\\"), (7, "CMD", (), "c")]


def test_a_directive_counts_only_at_the_top():
    assert read("# escape=`\nRUN a\\ `\nb") == [(2, "RUN", (), "a\\ b")]
    assert read("# note\n# escape=`\nRUN a \\\nb") == [(3, "RUN", (), "a b")]


def test_here_documents():
    text = "RUN <<A cat <<-'B' '<<C' && echo $((1 << 2))\n# a \\\nA\n\tb\n\tB\nCMD <<D\n"
    run, command = syntax.read(text, "D")
    assert [(each.name, each.text, each.expands) for each in run.heredocs] == [
        ("A", "# a \\\n", True),
        ("B", "b\n", False),
    ]
    assert (command.line, command.heredocs) == (6, ())


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("FROM a\n\nFETCH b", 3, "FETCH is not an instruction"),
        ("RUN a", 1, "before any FROM"),
        ("FROM a b", 1, "FROM takes"),
        ("FROM a AS x\nFROM b as X", 2, "already"),
        ("# syntax=other/frontend\nFROM a", 1, "frontend"),
        ("FROM a\nRUN --security=insecure b", 2, "--security is not supported"),
        ("FROM a\nRUN --mount=type=ssh b", 2, "type=ssh is not supported"),
        ("FROM a\nRUN --mount=type=cache,tagret=/a b", 2, "tagret"),
        ("FROM a\nRUN <<END\nb\n END", 2, "never ends"),
        ("FROM a\nRUN [1]", 2, "only strings"),
        ("FROM a\nENV a", 2, "NAME=VALUE"),
        ("FROM a\nENV a='b", 2, "is missing"),
        ("FROM a\nCOPY a", 2, "a source and a destination"),
        ("FROM a\nCOPY --from=a --from=b c d", 2, "twice"),
        ("FROM a\nSHELL bash", 2, "JSON array"),
        ("FROM a\nONBUILD FROM b", 2, "can't hold FROM"),
        ("FROM a\nHEALTHCHECK true", 2, "NONE, or CMD"),
        ("FROM a\nWORKDIR", 2, "needs an argument"),
        ("FROM a\n\0", 2, "not text"),
    ],
)
def test_refusals_name_the_line(text, line, message):
    with pytest.raises(InputError, match=f"D, line {line}: .*{message}"):
        parse(text, "D")


def test_layout_never_changes_the_meaning():
    generator = random.Random(3)
    gaps = [" ", "\t", " \\\n", " \\ \t\n  ", " \\\n# note \\\n\n "]
    for _ in range(300):
        wanted, text = [], ""
        for _ in range(generator.randint(1, 6)):
            words = generator.choices(
                ["a", "b#c", "$d", "'e'", "é", "&&"], k=generator.randint(1, 5)
            )
            flags = (("network", "none"),) * generator.randrange(2)
            is_json = generator.random() < 0.3
            text += generator.choice(["", "\n", "  # note\n", " \t"])
            wanted.append((text.count("\n") + 1, flags, words))
            parts = [generator.choice(["RUN", "run", "Run"]), *["--network=none"] * len(flags)]
            parts += json.dumps(words).split() if is_json else words
            text += "".join(part + generator.choice(gaps) for part in parts[:-1]) + f"{parts[-1]}\n"
        found = syntax.read(text, "D")
        assert [(i.line, i.flags, i.array or i.text.split()) for i in found] == wanted, text


def test_damage_is_read_or_refused_and_never_crashes():
    generator, refused = random.Random(4), 0
    for _ in range(3000):
        letters = list(SAMPLE)
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(letters))
            letters[at : at + generator.randrange(9)] = generator.choice([*"\n\\\"'${}[=,<- #", ""])
        try:
            assert parse("".join(letters), "D").stages
        except InputError as error:
            assert error.cause.startswith(("D, line ", "D has no FROM"))
            refused += 1
    assert 100 < refused < 2900

import random
import subprocess

import pytest

from forkyard.docker.words import Malformed, Words, literal

VARIABLES = {"a": "one two", "empty": "", "path": "/x/y.tar.gz", "q": "'$a'"}
WORDS = Words(VARIABLES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$a-${a}_$absent.", "one two-one two_."),
        ("'$a' \"$a\" \\$a", "$a one two $a"),
        ('"\\a \\" \\\\ \\$"', '\\a " \\ $'),
        ("$q", "'$a'"),
        ("${empty:-d} ${empty-d} ${absent-d} ${absent:-${a}}", "d  d one two"),
        ("${empty:+d} ${empty+d} ${absent+d}", " d "),
        ("${path#*/} ${path##*/} ${path%.*} ${path%%.*}", "x/y.tar.gz y.tar.gz /x/y.tar /x/y"),
        ("${a/o/0} ${a//o/0} ${path//\\//:}", "0ne two 0ne tw0 :x:y.tar.gz"),
        ("$ 5$ $1x é", "$ 5$ x é"),
    ],
)
def test_expansion(text, expected):
    assert WORDS.expand(text) == expected


@pytest.mark.parametrize("text", ["'a", '"a', "${a", "${}", "${a:1}", "${absent?}", "${a:-" * 99])
def test_malformed(text):
    with pytest.raises(Malformed):
        WORDS.expand(text)


def test_another_escape_character():
    assert Words(VARIABLES, "`").expand("C:\\dir `$a") == "C:\\dir $a"


def test_quotes_are_text_in_a_here_document():
    assert WORDS.expand_document("'$a' \"$a\" \\$a \\n\n") == "'one two' \"one two\" $a \\n\n"


def test_a_value_that_doubles_is_refused():
    with pytest.raises(Malformed, match="grows past"):
        Words({"a": "x" * 2**19}).expand("$a$a$a")


def test_any_text_has_a_literal():
    generator = random.Random(1)
    for _ in range(500):
        text = "".join(generator.choices("a $'\"\\{}#=é\t", k=generator.randrange(8)))
        assert WORDS.expand(literal(text)) == text
        assert WORDS.split(f"k={literal(text)} x") == [f"k={literal(text)}", "x"]


def test_it_agrees_with_bash_on_what_both_have():
    generator = random.Random(2)

    def word(depth):
        name, plain = generator.choice([*VARIABLES, "absent"]), generator.choice("ox./")
        choices = [plain, f"${{{name}}}", f"'{plain} $a'", f'"{plain} ${name} "', "\\$"]
        operator = generator.choice(["#", "##", "%", "%%"])
        choices.append(f"${{{name}{operator}{generator.choice(['*', '?', ''])}{plain}*}}")
        if depth:
            operator = generator.choice([":-", "-", ":+", "+"])
            choices.append(f"${{{name}{operator}{word(depth - 1)}}}")
        return "".join(generator.choices(choices, k=2))

    words = [word(2) for _ in range(300)]
    script = "".join(f'v={each}; echo "$v"\n' for each in words)
    done = subprocess.run(
        ["/bin/bash"], input=script, env=VARIABLES, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == list(map(WORDS.expand, words))

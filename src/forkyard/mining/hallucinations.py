"""Plausible mistakes of Delulu's four types, and the errors that each must bring about."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from forkyard.mining.sites import Code, Edit


class _Language(NamedTuple):
    name: str
    files: str
    imports: str
    """Its group is the last name of what a line imports."""
    argument: str = "true"
    """One that a call does not take."""


_LANGUAGES = (
    _Language("python", r"py", r"(?:from|import) [\w.]*?(?!__)(\w+)(?: |$)", "strict_mode=True"),
    _Language("typescript", r"[cm]?tsx?", r"""import .*['"][^'"]*?([\w-]+)(?:\.js)?['"]"""),
    _Language(
        "javascript",
        r"[cm]?jsx?",
        r"""(?:import |.*require\()[^'"]*['"][^'"]*?([\w-]+)(?:\.js)?['"]""",
    ),
    _Language("go", r"go", r'(?:import |\t)(?:\w+ )?"[\w./-]*?(\w+)"$'),
    _Language("rust", r"rs", r"use (?:\w+::)+(\w+);"),
    _Language("java", r"java", r"import [\w.]+\.(\w+);"),
    _Language("csharp", r"cs", r"using (?:\w+\.)*(\w+);", "strictMode: true"),
    _Language("cpp", r"cc|cpp|cxx|hh?|hpp", r'#include [<"][^>"]*?(\w+)(?:\.\w+)?[>"]'),
)
ERRORS = {
    "import": r"No module named|cannot import name|cannot find (module|package|symbol)"
    r"|(could not|failed to) (resolve|load)|is not in (std|GOROOT)|no required module"
    r"|does not exist|unresolved import|No such file|could not be found|module lookup disabled",
    "method": r"has no (attribute|member|field or method)|is not a function|does not exist on type"
    r"|undefined: |cannot find symbol|no method named|does not contain a definition",
    "parameter": r"(unexpected|invalid|takes no) keyword|Expected \S+ arguments|too many arguments"
    r"|cannot be applied to|no suitable (method|constructor)|takes \d+ (argument|parameter)s? but"
    r"|no matching function|a parameter named|No overload|overloaded method",
    "undefinedvariable": r"is not defined|cannot find (name|symbol|value)|undefined: "
    r"|was not declared|undeclared|does not exist in the current context",
}
_METHOD = re.compile(r"(?:(?<=[\w)\]]\.)|(?<=->))([A-Za-z]\w{2,})\(")
_CALL = re.compile(r"\b(?!(?:if|for|while|switch|catch|return)\b)\w+\(([^()\n]*[^()\n, ])\)")
_DEFINITION = re.compile(r"\b(def|class|func|fn|function|void|public|private|static)\b|[{:]\s*$|=>")
_VARIABLE = re.compile(r"(?<=[(,] )[a-z]\w*(?=[,)])|(?<=\()[a-z]\w*(?=[,)])")
_WORDS = {"true", "false", "null", "nil", "self", "this", "undefined", "nullptr"}
_SYNONYMS = {"get": "fetch", "add": "insert", "set": "update", "to": "into", "is": "has"}


class Hallucination(NamedTuple):
    """`edit` spans the golden completion, and has the hallucinated one as its text."""

    language: str
    kind: str
    edit: Edit
    invention: str
    """The name that does not exist, which the error must mention; empty if it has none."""


def of(code: Code) -> Iterator[Hallucination]:
    """Those that one line of a file can have."""
    extension = code.path.rpartition(".")[2]
    for language in (each for each in _LANGUAGES if re.fullmatch(each.files, extension)):
        for line in re.finditer(r"[^\r\n]+", code.text):
            if code.bare[slice(*line.span())].strip():
                yield from _in_line(code, language, *line.span())


def _in_line(code: Code, language: _Language, start: int, end: int) -> Iterator[Hallucination]:
    def made(kind: str, hole: int, span: tuple[int, int], text: str, name: str) -> Hallucination:
        completion = code.text[hole : span[0]] + text + code.text[span[1] : end]
        return Hallucination(language.name, kind, Edit(code, hole, end, completion), name)

    if found := re.compile(language.imports).match(code.text, start, end):
        name = _longer(found[1], "utils", code.text)
        yield made("import", start, found.span(1), name, name)
        return
    if found := _METHOD.search(code.bare, start, end):
        name = _other_method(found[1], code.text)
        yield made("method", found.start(1), found.span(1), name, name)
    if _DEFINITION.search(code.bare, start, end) or not (
        call := _CALL.search(code.bare, start, end)
    ):
        return
    yield made("parameter", call.start(), (call.end(1),) * 2, f", {language.argument}", "")
    if (found := _VARIABLE.search(code.bare, *call.span())) and found[0] not in _WORDS:
        name = _longer(found[0], "value", code.text)
        yield made("undefinedvariable", call.start(), found.span(), name, name)


def _other_method(name: str, text: str) -> str:
    verb = re.split(r"_|(?<=.)(?=[A-Z])", name)[0]
    if other := _SYNONYMS.get(verb.lower()):
        return (other.title() if verb.istitle() else other) + name.removeprefix(verb)
    return _longer(name, "all", text)


def _longer(name: str, word: str, text: str) -> str:
    """In the style of the name, or else of its file."""
    snakes, camels = (len(re.findall(style, text)) for style in (r"[a-z]_[a-z]", r"[a-z][A-Z]"))
    is_snake = "_" in name or (name.islower() and snakes >= camels)
    return f"{name}_{word}" if is_snake else name + word.title()

"""The rule for variables without which code can't even be imported."""

import re
from collections.abc import Iterator

from forkyard.ecosystems.python.formats import dotenv
from forkyard.ecosystems.python.repairs.case import Case, testing
from forkyard.ecosystems.rules import Changes
from forkyard.recipes import edits

_ABOUT_A_VARIABLE = re.compile(
    r"(?i)environ|env\.? ?var|\.env\b|not (?:set|found|defined|provided|configured)|missing|unset"
    r"|must be (?:set|provided)|required|please (?:set|provide|add)|KeyError|UndefinedValue"
)
_KEY = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'")
_SETTINGS = re.compile(
    r"validation errors? for \w*(?:Settings|Config|Env)\w*\n((?:E? +.*\n|\w+\n)+)"
)
_FIELD = re.compile(r"(?m)^(?:E +)?(\w+)\n(?:E)? +[Ff]ield required")
_WITHOUT_DEFAULT = re.compile(r"""(?:getenv|environ\.get)\(\s*["'](\w+)["']\s*\)""")
_NOT_PLACEHOLDERS = re.compile(
    r"DISPLAY|DJANGO_SETTINGS_MODULE|PYTHON\w*|PYTEST_\w+|(LD|LC|CUDA)_\w+|\w*HOME|PATH"
    r"|(?i:\w*_proxy)|BASH_ENV|LANG"
)
_SECRET = re.compile(r"KEY|SECRET|TOKEN|PASSWORD")
_AS_NUMBER = r"""\b(int|float)\([\w.]+[(\[]["']{name}\b|\b(?i:{name}): (int|float|bool)\b"""
_BY_NAME = {
    r"(DATABASE|DB|SQL\w*)_(URL|URI|DSN)": "sqlite:////tmp/placeholder.sqlite",
    r"REDIS\w*_(URL|URI)": "redis://localhost:6379",
    r"MONGO\w*_(URL|URI)": "mongodb://localhost:27017",
    r"(URL|URI|ENDPOINT|API_BASE)$": "http://localhost",
    r"(HOST|HOSTNAME|SERVER)$": "localhost",
    r"PORT$": "8000",
    r"REGION(_NAME)?$": "us-east-1",
    r"EMAIL$": "placeholder@example.org",
    r"(DIR|FOLDER|ROOT)$": "/tmp",
    r"(PATH|FILE)$": "/tmp/placeholder",
    r"(_ID|SIZE|COUNT|LIMIT|TIMEOUT|SECONDS|MINUTES|DAYS|RETRIES)$|^(MAX|MIN|NUM)_": "1",
    r"DEBUG$|^(USE|ENABLE|IS)_|ENABLED$": "false",
}


@testing
def missing_variable(case: Case) -> Changes:
    """Code insists on a variable. It gets the project's example value, or a placeholder."""
    known = edits.variables(case.recipe)
    named = {name: line for name, line in _named(case) if not known.get(name) and _may_be_set(name)}
    if not named:
        return
    evidence, examples = "\n".join(dict.fromkeys(named.values())), dotenv.examples(case.tree)
    values = {name: examples.get(name) or _placeholder(case, name) for name in named}
    if named.keys() & examples.keys():  # The example's other variables are likely to be next.
        others = (name for name in examples if name not in known and _may_be_set(name))
        # An example leaves a secret blank for the user to fill in, and a choice blank on purpose.
        whole = {
            name: examples[name] or (_placeholder(case, name) if _SECRET.search(name) else "")
            for name in others
        }
        yield evidence, edits.with_variables(case.recipe, whole | values)
    yield evidence, edits.with_variables(case.recipe, values)


def _may_be_set(name: str) -> bool:
    return not _NOT_PLACEHOLDERS.fullmatch(name)


def _named(case: Case) -> Iterator[tuple[str, str]]:
    said = case.messages + re.findall(r"(?m)^(?:E  +|\w+(?:Error|Exception): )(.*)", case.text)
    for line in dict.fromkeys(said):
        if key := _KEY.search(line):
            if _is_read(case, key[1]):
                yield key[1], key[0]
        elif _ABOUT_A_VARIABLE.search(line) and not line.startswith(("assert", "Assertion")):
            is_explicit = bool(re.search(r"(?i)environ|env\.? ?var", line))
            for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line):
                if (is_explicit and "_" in name) or _is_read(case, name):
                    yield name, line
        elif "You must specify a region" in line:
            yield "AWS_DEFAULT_REGION", line
    for fields in _SETTINGS.findall(case.text):
        for name in (_prefix(case, field) + field.upper() for field in _FIELD.findall(fields)):
            yield name, f"The environment variable {name} is required"
    if any("NoneType" in line for line in said) and not case.report.collected:
        yield from ((read[1], read[0]) for read in _WITHOUT_DEFAULT.finditer(case.text))


def _is_read(case: Case, name: str) -> bool:
    reading = re.compile(rf"""(?i:env\w*|config)(?:\.\w+)?[(\[]\s*["']{name}["']""")
    return any(reading.search(case.code.text(file)) for file in case.code.files)


def _prefix(case: Case, field: str) -> str:
    """What pydantic's settings put before a field's name."""
    for text in map(case.code.text, case.code.files):
        if (prefix := re.search(r"""env_prefix\s*=\s*["'](\w+)""", text)) and f" {field}:" in text:
            return prefix[1].upper()
    return ""


def _placeholder(case: Case, name: str) -> str:
    if usual := next((value for sign, value in _BY_NAME.items() if re.search(sign, name)), None):
        return usual
    as_number = re.compile(_AS_NUMBER.format(name=name))
    is_number = any(as_number.search(case.code.text(file)) for file in case.code.files)
    return "1" if is_number else "placeholder"


RULES = (missing_variable,)

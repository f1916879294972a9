"""TOML, INI, YAML and JSON files as plain data, and forgiving access to that data."""

import configparser
import json
import re
import tomllib
from typing import Any

from forkyard.ecosystems.tree import File

Table = dict[str, Any]


def toml(file: File) -> Table:
    text = file.text()
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        raise file.malformed(problem, int(line[1]) if line else len(text.splitlines())) from None
    except RecursionError:
        raise file.malformed("it is nested too deeply") from None


def ini(file: File, text: str | None = None) -> dict[str, dict[str, str]]:
    """The sections of a file, or of some text that is embedded in it."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.text() if text is None else text)
    except configparser.MissingSectionHeaderError as error:
        raise file.malformed("expected a [section] first", error.lineno) from None
    except configparser.ParsingError as error:
        raise file.malformed("expected a [section] or key = value", error.errors[0][0]) from None
    return {section: dict(parser[section]) for section in parser.sections()}


def yaml(file: File) -> Table:
    """Every scalar stays a string, so that Python 3.10 is not read as 3.1."""
    import yaml

    text = file.text()
    # The C parser is ten times as fast, but deep enough nesting overflows its stack.
    is_safe = len(text) < 20_000 and yaml.__with_libyaml__
    try:
        return table(yaml.load(text, yaml.CBaseLoader if is_safe else yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise file.malformed(str(error.problem), line) from None
    except (yaml.YAMLError, RecursionError):
        raise file.malformed("it is not YAML") from None


def json_object(file: File) -> Table:
    try:
        document = json.loads(text := file.text())
        if "\\ud" in text.lower():
            json.dumps(document, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        return table(document)
    except json.JSONDecodeError as error:
        raise file.malformed(error.msg, error.lineno) from None
    except ValueError:
        raise file.malformed("it has an impossible number or character") from None
    except RecursionError:
        raise file.malformed("it is nested too deeply") from None


def table(value: object, *keys: str) -> Table:
    """The table under some keys, or an empty one if something else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if not isinstance(value, dict):
        return {}
    return {key: item for key, item in value.items() if isinstance(key, str)}


def items(value: object) -> list[Any]:
    """A list's items, or a lone value as a list of one."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def strings(value: object) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def rows(value: object) -> list[str]:
    """The lines of a string or of a list of strings, without blank ones."""
    return [row.strip() for text in strings(value) for row in text.splitlines() if row.strip()]


def line_of(file: File, needle: str) -> int | None:
    before, found, _ = file.text().partition(needle)
    return before.count("\n") + 1 if found else None

"""Real builds of small Dockerfiles, and looks into what they made."""

import re
from textwrap import dedent

from projects import write

import forkyard
from forkyard.store.store import Store


def attempt(folder, text, files=None, **options):
    write(folder, {"Dockerfile": dedent(text).lstrip("\n"), **(files or {})})
    name = options.pop("name", re.sub(r"\W+", "-", folder.name).strip("-"))
    return forkyard.build(folder / "Dockerfile", name=name, **options)


def build(folder, text, files=None, **options):
    """The environment's name."""
    built = attempt(folder, text, files, **options)
    assert built.verdict == "built", (built.cause, Store.open().index.evidence(built.name)[0])
    return built.name


def said(name, script, **options):
    """The lines that a script prints in a fresh sandbox."""
    with forkyard.Sandbox(name) as box:
        result = box.run(script, **options)
    assert result.exit_code == 0, result.stderr
    return result.stdout.splitlines()


def tree(name, folder, fields="%P"):
    return sorted(said(name, f"find {folder} -mindepth 1 -printf '{fields}\\n'", user="0"))


def environment(name):
    return Store.open().index.find(name).environment

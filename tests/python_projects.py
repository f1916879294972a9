"""Tiny Python projects, and the recipes proposed for them."""

import re
from textwrap import dedent

from projects import CHECKOUT, day, write

import forkyard
from forkyard.ecosystems.protocol import Request
from forkyard.ecosystems.python.provider import Python
from forkyard.recipes.recipe import PythonPackages

TEST = {"tests/test_it.py": "def test_it():\n    pass\n"}


def setup_py(arguments=""):
    return {"setup.py": f"from setuptools import setup\nsetup(name='demo', {arguments})\n"}


def pyproject(rest=""):
    return {"pyproject.toml": '[project]\nname = "demo"\nversion = "1"\n' + dedent(rest)}


def propose(folder, files, date="2024-06-01", **overrides):
    return Python().propose(Request(write(folder, files), CHECKOUT, day(date), **overrides))


def build(folder, files, date="2020-09-01", **overrides):
    """A real build, in the store that the `store` fixture prepares."""
    name = re.sub(r"\W+", "-", folder.name)
    return forkyard.build(str(write(folder, files)), name=name, as_of=date, **overrides)


def packages_of(recipe):
    return next(step for step in recipe.steps if isinstance(step, PythonPackages))


def packages(folder, files, **options):
    """The installing step of the best recipe."""
    return packages_of(propose(folder, files, **options)[0])


def sources(recipe, subject):
    return [reason.source for reason in recipe.reasons if reason.subject == subject]

"""A repository is heavy if what it requires resolves to PyTorch, TensorFlow, JAX or CUDA."""

import re
from itertools import takewhile

from uv import find_uv_bin

from forkyard import InputError, Mount
from forkyard.builder.attempts import Plan
from forkyard.ecosystems.python import reading
from forkyard.ecosystems.tree import Tree
from forkyard.images.access import access
from forkyard.recipes.recipe import Checkout, PythonPackages, Recipe
from forkyard.sandbox.sandbox import Options, Sandbox
from repositories.rows import planned

HEAVY = re.compile(r"(?m)^(torch|tensorflow(-cpu|-gpu)?|jax(lib)?|nvidia-\S*cu\d+|cupy\S*)==")


def weigh(row):
    """Heavy, light (as is whatever can't be resolved), or absent if the clones lack it."""
    try:
        with planned(row) as (proposals, trials):
            return "heavy" if HEAVY.search(resolve(proposals, trials)) else "light"
    except InputError as error:
        return "absent" if re.search("no file or folder|no revision", error.cause) else "light"


def resolve(proposals, trials):
    """The pins as of the commit's date, or else of today, for the interpreter that was chosen."""
    declared = reading.read(reading.locate(Tree(proposals.request.tree)))
    lists = list(filter(None, declared.dependencies)) or declared.environments[:1]
    required = "\n".join(line for needs in lists for line in needs.requirements if "@" not in line)
    steps = proposals.recipes[0].steps
    foundation = tuple(takewhile(lambda step: not isinstance(step, Checkout), steps))
    date = next(step.as_of for step in steps if isinstance(step, PythonPackages))
    environment, store = (
        trials.attempt(Plan(Recipe(foundation))).environment,
        trials.workspace.store,
    )
    with access(store.settings) as network:
        lent = Options(network, mounts=[Mount(find_uv_bin(), "/usr/bin/uv", read_only=True)])
        with Sandbox(store, environment, lent) as box:
            box.write("/tmp/required.txt", required.encode())
            command = ["uv", "pip", "compile", "/tmp/required.txt"]
            dated = box.run([*command, f"--exclude-newer={date.isoformat()}"], timeout=300)
            return dated.stdout or box.run(command, timeout=300).stdout

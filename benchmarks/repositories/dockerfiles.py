"""Docker building a recipe's steps, with uv and with its own layer cache."""

import json
import shlex
import shutil
import tempfile
from itertools import dropwhile
from pathlib import Path

from figures.docker import Docker
from figures.peers import import_image
from measuring import call, seconds
from uv import find_uv_bin

from forkyard.host import pypi, tls
from forkyard.images.python_uv import PYTHON
from forkyard.recipes.recipe import Checkout, PythonPackages, Run, Variables


class Images:
    def __init__(self, bench):
        self.bench = bench
        self.docker = Docker(bench, bench.files("base"), online=True)
        self.folder = self.docker.data / "root"
        self.known = set()

    def imported(self, layers):
        """An image of these layers, with uv and the host's certificate authorities."""
        name, store = f"localhost/{layers[-1]}", self.bench.store
        if name not in self.known:
            with store.workspace() as workspace:
                root = workspace.merge([store.layers / layer for layer in layers])
                shutil.copy(find_uv_bin(), root / "usr/bin/uv")
                shutil.copy(tls.bundle(), root / "authorities.pem")
                import_image(self.docker.client, root, name)
            self.known.add(name)
        return name

    def build(self, image, environment):
        """The seconds that `docker build` takes. It is handed the recipe, and runs no test."""
        layers = (self.bench.store.layers / layer for layer in environment.layers)
        source = next(layer / "testbed" for layer in layers if (layer / "testbed").exists())
        with tempfile.TemporaryDirectory(dir=self.bench.scratch) as scratch:
            shutil.copytree(source, f"{scratch}/source", symlinks=True)
            Path(scratch, "Dockerfile").write_text("\n".join(self.lines(image, environment)))
            options = ["--network=host", f"--cgroup-parent={self.docker.cgroup}"]
            return seconds(lambda: call(*self.docker.client, "build", *options, scratch))

    def lines(self, image, environment):
        index = pypi.indexes(self.bench.store.settings).default or pypi.public_index()
        uv = {"UV_PYTHON": PYTHON, "UV_NO_CACHE": "1", "UV_DEFAULT_INDEX": index}
        yield f"FROM {image}"
        yield setting(uv | {"SSL_CERT_FILE": "/authorities.pem"} | environment.variables)
        yield "WORKDIR /testbed"
        for step in dropwhile(
            lambda step: not isinstance(step, Variables), environment.recipe.steps
        ):
            match step:
                case Checkout():
                    yield "COPY source /testbed"
                case PythonPackages():
                    yield running(installing(step))
                case Run():
                    yield running(step.command)
                case Variables():
                    pass
                case _:
                    raise SystemExit(f"This benchmark has no Docker step for: {step.title}")


def setting(variables):
    return "ENV " + " ".join(f"{name}={json.dumps(value)}" for name, value in variables.items())


def running(script):
    return f"RUN {json.dumps(['bash', '-ec', script])}"


def installing(step):
    words = ["uv", "pip", "install", f"--exclude-newer={step.as_of.isoformat()}"]
    words += [f"--exclude-newer-package={name}={at.isoformat()}" for name, at in step.later.items()]
    for project in step.projects:
        extras = f"[{','.join(project.extras)}]" if project.extras else ""
        words += ["--editable"] * (project.link == "backend") + [f"./{project.path}{extras}"]
    script = []
    lists = {"-r": step.requirements, "-c": step.constraints, "--overrides": step.overrides}
    for flag, lines in lists.items():
        if lines:
            script.append(f"printf '%s\\n' {shlex.join(lines)} >/tmp/list{flag}.txt")
            words += [flag, f"/tmp/list{flag}.txt"]
    return "\n".join([*script, shlex.join(words)])

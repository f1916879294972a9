"""Verdicts and build times for a list of releases, beside uv and pytest by hand on the host.

    python benchmarks/build.py FOLDER [LIST] [--rounds N]

FOLDER gets a store of its own and the results so far; a second run goes on from there. The peer is
handed the builder's answers (interpreter, dates, requirements, test command), and runs the listed
projects' code on the host: list only releases that you trust.
"""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import rattler
from measuring import call, interleaved, machine, seconds
from msgspec.structs import replace
from unearth import PackageFinder
from uv import find_uv_bin

import forkyard
from forkyard.host import tls
from forkyard.recipes.recipe import PythonPackages, Toolchain
from forkyard.store.collection import collect
from forkyard.store.store import Store

FORKYARD = Path(sys.executable).with_name("forkyard")
NAME = "measured"
FOUNDATION = 4
"""The layers that count as cached: base, compilers, interpreter and its bytecode."""


class Contest:
    """One release, built both ways."""

    def __init__(self, source, folder):
        self.source, self.folder, self.store = source, folder, Store.open()
        self.built = forkyard.build(source, name=NAME)
        environment = self.store.index.find(NAME).environment
        self.recipe = environment.recipe
        self.packages = self.step(PythonPackages)
        foundation = replace(environment, layers=environment.layers[:FOUNDATION])
        self.store.index.tag(f"python-{self.packages.python}", foundation)
        self.python = self.host_interpreter()
        finder = PackageFinder(no_binary=[":all:"], ignore_compatibility=True)
        self.url = finder.find_best_match(source.removeprefix("pypi:")).best.link.url

    def step(self, kind):
        return next(step for step in self.recipe.steps if isinstance(step, kind))

    def host_interpreter(self):
        """The same build of Python as in the sandbox, with its bytecode compiled likewise."""
        prefix = self.folder / f"python-{self.packages.python}"
        if not prefix.exists():
            records = asyncio.run(rattler.solve(["conda-forge"], self.step(Toolchain).packages))
            asyncio.run(rattler.install(records, prefix, show_progress=False))
            script = "import compileall, os; compileall.compile_dir(os.path.dirname(os.__file__))"
            call(prefix / "bin/python", "-c", script)
        return prefix / "bin/python"

    def by_forkyard(self, *, cold):
        self.store.index.untag(NAME)
        collect(self.store, downloads=cold)
        shutil.rmtree(self.store.cache("sources"))
        os.sync()
        return seconds(self.build)

    def build(self):
        call(FORKYARD, "build", self.source, "--name", NAME)

    def by_hand(self, *, cold):
        cache = self.folder / "uv-cache"
        if cold:
            shutil.rmtree(cache, ignore_errors=True)
        os.sync()
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            return seconds(lambda: self.install_and_test(Path(scratch), cache))

    def install_and_test(self, scratch, cache):
        step, venv, tree = self.packages, scratch / "venv", scratch / "tree"
        variables = {"PATH": f"{venv}/bin:/usr/bin:/bin", "HOME": str(scratch), "LANG": "C.UTF-8"}
        variables |= {"UV_CACHE_DIR": str(cache), "SSL_CERT_FILE": str(tls.bundle())}
        here = {"cwd": tree, "env": variables | {"VIRTUAL_ENV": str(venv)}}
        tree.mkdir()
        call("curl", "--fail", "--location", "--output", scratch / "sdist", self.url)
        call("tar", "--strip-components=1", "-xf", scratch / "sdist", **here)
        call(find_uv_bin(), "venv", "--python", self.python, venv, **here)
        (scratch / "constraints").write_text("\n".join(step.constraints))
        options = [f"--exclude-newer={step.as_of.isoformat()}", "-c", scratch / "constraints"]
        options += [f"--exclude-newer-package={n}={at.isoformat()}" for n, at in step.later.items()]
        for project in step.projects:
            extras = f"[{','.join(project.extras)}]" if project.extras else ""
            options += ["--editable"] * (project.link == "backend") + [f"./{project.path}{extras}"]
        call(find_uv_bin(), "pip", "install", *options, *step.requirements, **here)
        offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
        call(*offline, "bash", "-c", f"{self.recipe.suite.command}; test $? -le 1", **here)

    def rebuild_beyond_tests(self):
        """The whole command's time, less the time that its tests took."""
        whole = seconds(self.build)
        return whole - self.store.index.find(NAME).environment.verification.seconds

    def measure(self, rounds):
        row = {"verdict": self.built.verdict, "passed": self.built.tests.passed}
        if self.built.verdict != "verified":
            return row
        return row | interleaved(
            rounds,
            {
                "cold": lambda: self.by_forkyard(cold=True),
                "cold by hand": lambda: self.by_hand(cold=True),
                "warm": lambda: self.by_forkyard(cold=False),
                "warm by hand": lambda: self.by_hand(cold=False),
                "rebuild": self.rebuild_beyond_tests,
            },
        )


def report(rows):
    print(f"{machine()}\n")
    print(
        "| Release | Verdict | Passed | Cold | By hand | Ratio | Warm | By hand | Ratio | Rebuild |"
    )
    print("|---" * 10 + "|")
    timed = [row for row in rows.values() if "cold" in row]
    medians = {key: statistics.median(row[key] for row in timed) for key in list(timed[0])[2:]}
    for source, row in rows.items():
        print(
            f"| {source.removeprefix('pypi:')} | {row['verdict']} | {row['passed']} |", times(row)
        )
    totals = {key: sum(row[key] for row in timed) for key in medians}
    print(
        f"| All | {len(timed)} of {len(rows)} | |", times(totals | {"rebuild": medians["rebuild"]})
    )


def times(row):
    if "cold" not in row:
        return "| " * 7
    pairs = [(row[kind], row[f"{kind} by hand"]) for kind in ("cold", "warm")]
    cells = [f"{ours:.1f} s | {peer:.1f} s | {ours / peer:.2f}" for ours, peer in pairs]
    return f"{' | '.join(cells)} | {row['rebuild']:.2f} s |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    parser.add_argument(
        "list", type=Path, nargs="?", default=Path(__file__).parent / "releases.txt"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["FORKYARD_HOME"] = str(arguments.folder / "store")
    saved = arguments.folder / "results.json"
    rows = json.loads(saved.read_text()) if saved.exists() else {}
    for source in arguments.list.read_text().splitlines():
        if source.startswith("pypi:") and source not in rows:
            rows[source] = Contest(source, arguments.folder).measure(arguments.rounds)
            print(source, rows[source], file=sys.stderr)
            saved.write_text(json.dumps(rows))
    report(rows)


if __name__ == "__main__":
    main()

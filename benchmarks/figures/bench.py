"""What a part works with: sizes, files, peers, turns and notes. Leaving it cleans up."""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measuring import call, seconds

import forkyard
from figures.peers import Missing
from forkyard.store.collection import collect
from forkyard.store.store import Store

PAUSE = 0.03
"""Keeps the kernel's deferred clean-up of one sample out of the next."""


class Bench(ExitStack):
    def __init__(self, folder, quick):
        super().__init__()
        self.quick, self.notes, self.samples = quick, [], {}
        forkyard.Sandbox("base").close()
        self.store = Store.open()
        self.callback(os.sync)  # Or the next part would pay for this one's deletions.
        self.callback(collect, self.store)
        scratch = tempfile.TemporaryDirectory(prefix="scratch-", dir=folder)
        self.scratch = Path(self.enter_context(scratch))

    def size(self, full, *, quick):
        return quick if self.quick else full

    def environment(self, name):
        return self.store.index.find(name).environment

    def files(self, name):
        """An environment's files as one plain folder, which must not be written to."""
        layers = self.environment(name).layers
        if len(layers) == 1:
            return self.store.layers / layers[0]
        workspace = self.enter_context(self.store.workspace())
        return workspace.merge([self.store.layers / layer for layer in layers])

    def peer(self, kind, root):
        """A peer that runs commands on the files in `root`; None, and a note, if it is missing."""
        try:
            return kind(self, root)
        except Missing as reason:
            self.notes.append(f"{kind.__name__} is left out: {reason}.")
            return None

    def turns(self, rounds, contenders):
        """Each contender's median, from rounds in rotating order after one to warm up.

        A contender returns its seconds. One that is None is left out.
        """
        names = [name for name, measure in contenders.items() if measure]
        os.sync()
        for name in names:
            contenders[name]()
            self.samples[name] = []
        for turn in range(rounds):
            # Reversing too keeps a contender from always following the same other one.
            first = turn % len(names)
            order = names[::-1] if turn // len(names) % 2 else names
            for name in order[first:] + order[:first]:
                self.samples[name].append(contenders[name]())
        return dict.fromkeys(contenders) | {name: self.median(name) for name in names}

    def median(self, name):
        return statistics.median(self.samples[name])


def run(box, command, **options):
    """A command's output. Raises if it fails."""
    result = box.run(command, **options)
    if result.exit_code != 0:
        raise RuntimeError(f"{command!r} failed: {result.stdout[-2000:]}{result.stderr[-2000:]}")
    return result.stdout


def first_result(make, command):
    """The seconds from asking `make` for a sandbox to a command's result. Closing is not timed."""
    time.sleep(PAUSE)
    started = time.perf_counter()
    with make() as box:
        run(box, command)
        return time.perf_counter() - started


def program(*argv):
    """The seconds that a program of the host takes."""
    time.sleep(PAUSE)
    return seconds(lambda: call(*argv))

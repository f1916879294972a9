"""Runs the workload that is named, in the current folder, and prints its seconds last."""

import importlib
import os
import shutil
import sys
import time
from pathlib import Path


def cpu():
    state = 1
    for _ in range(1_500_000):
        state = (state * 1103515245 + 12345) % 2**31


def large_file():
    block = os.urandom(10**6)
    with open("large", "wb", buffering=0) as file:
        for _ in range(256):
            file.write(block)
    with open("large", "rb", buffering=0) as file:
        while file.read(len(block)):
            pass
    os.remove("large")


def small_files():
    for number in range(50):
        folder = Path("small", str(number))
        folder.mkdir(parents=True)
        for name in range(100):
            (folder / f"{name}.txt").write_bytes(b"x" * 1000)
    assert sum(len(path.read_bytes()) for path in Path("small").rglob("*.txt")) == 5_000_000
    shutil.rmtree("small")


def suite():
    import pytest

    assert pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", "numpy.polynomial"]) == 0


def training():
    """Two layers learn a random linear classifier's labels by gradient descent."""
    import numpy as np

    normal = np.random.default_rng(0).standard_normal
    inputs = normal((4096, 64))
    labels = (inputs @ normal((64, 10))).argmax(1)
    first, second = normal((64, 256)) / 8, normal((256, 10)) / 16
    for _ in range(20):
        for x, y in zip(np.split(inputs, 32), np.split(labels, 32), strict=True):
            hidden = np.maximum(x @ first, 0)
            odds = np.exp(hidden @ second)
            error = (odds / odds.sum(1, keepdims=True) - np.eye(10)[y]) / len(y)
            first -= 0.1 * x.T @ (error @ second.T * (hidden > 0))
            second -= 0.1 * hidden.T @ error
    assert ((np.maximum(inputs @ first, 0) @ second).argmax(1) == labels).mean() > 0.9


if __name__ == "__main__":
    workload = globals()[sys.argv[1]]
    if workload is training:
        importlib.import_module("numpy.random")  # Loading it is no part of training.
    started = time.perf_counter()
    workload()
    print(time.perf_counter() - started)

"""Dockerfiles for formats that have only files and commands."""

import json
from pathlib import Path

from forkyard.errors import InputError

WORKSPACE = "/tmp_workspace"

_PYTHON = (
    "RUN apt-get update && apt-get install -y --no-install-recommends"
    " ca-certificates curl git python3 python3-pip python-is-python3\n"
    "ENV PIP_BREAK_SYSTEM_PACKAGES=1"
)


def start(base: str | None) -> list[str]:
    """An environment of the user's, or else Debian with Python."""
    return [f"FROM {base}" if base else f"FROM base\n{_PYTHON}", f"WORKDIR {WORKSPACE}"]


def copy(context: Path, folder: str, target: str) -> list[str]:
    """Nothing, if there is no such folder."""
    if any(mark in folder for mark in "$*?[\\"):
        raise InputError(f"{folder!r} can't be a folder's name.")
    return [f"COPY {json.dumps([folder, target + '/'])}"] if (context / folder).is_dir() else []


def run(script: str, flags: str = "") -> list[str]:
    """Nothing, for an empty script."""
    return [f"RUN {flags} {json.dumps(['bash', '-ec', script])}"] if script.strip() else []

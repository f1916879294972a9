"""`compose`."""

import signal
from argparse import Namespace

from forkyard import progress
from forkyard.api.compose import Compose
from forkyard.cli.display import spinner
from forkyard.errors import InputError
from forkyard.sandbox.console import attach


def compose(arguments: Namespace) -> int:
    """Start the services. Run a command in one and pass on its status, or else wait for Ctrl-C."""
    options = {"profiles": arguments.profile, "allow": arguments.allow, "root": arguments.root}
    with Compose(arguments.file, *arguments.override, **options) as project:
        names = list(project)
        for name in names:
            for port, host_port in project.ports(name).items():
                progress.step(f"Port {port} of {name} is at 127.0.0.1:{host_port}")
        if not (arguments.rest or arguments.service):
            progress.step(f"Running {', '.join(names)}. Ctrl-C ends them.")
            while True:
                signal.pause()
        if not (arguments.service or "main" in names or len(names) == 1):
            raise InputError("Say where the command runs.", f"Give --service {' or '.join(names)}.")
        spinner.stop()
        box = project[arguments.service or ("main" if "main" in names else names[0])]._box
        return attach(box, arguments.rest or [box.interpreter], None, None).exit_code

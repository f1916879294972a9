"""`doctor`."""

from argparse import Namespace

from forkyard.cli.display import say, say_json
from forkyard.doctor.checks import examine


def doctor(arguments: Namespace) -> int:
    """Print each check. The status is 1 if one failed."""
    checks = examine()
    if arguments.json:
        say_json({"checks": checks})
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            say(f"{check.status:8} {check.name:{width}}  {check.detail}")
            if check.remedy:
                say(f"{'':8} {'':{width}}  {check.remedy}")
    return 1 if any(check.status == "failed" for check in checks) else 0

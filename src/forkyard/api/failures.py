"""Turns the host's own errors into forkyard's."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from forkyard.errors import HostError
from forkyard.linux.client import SandboxUnavailable

_SPACE = "Free some space and run `forkyard gc`, or point FORKYARD_HOME at a larger disk."
_REMEDIES = {
    errno.ENOSPC: _SPACE,
    errno.EDQUOT: _SPACE,
    errno.ENAMETOOLONG: "Remove the paths that are longer than about 4,000 bytes.",
    errno.EMFILE: "Close some sandboxes, or raise the limit with `ulimit -n`.",
}


@contextmanager
def explained() -> Iterator[None]:
    """Let no OSError out, and give a sandbox that can't start the remedy for this machine."""
    try:
        yield
    except SandboxUnavailable as error:
        from forkyard.doctor.diagnosis import explain

        if likeliest := explain():
            raise HostError(f"{error.cause} {likeliest.detail}", likeliest.remedy) from error
        raise
    except OSError as error:
        if (code := error.errno or 0) in (errno.ENOSPC, errno.EDQUOT):
            raise HostError("The disk is full.", _SPACE) from error
        place = f": {error.filename}" if error.filename else ""
        remedy = _REMEDIES.get(code, "Run `forkyard doctor`.")
        raise HostError(f"{error.strerror or error}{place}.", remedy) from error

"""An HTTP client with the user's certificate authorities and proxies."""

import ssl

import httpx2

from forkyard.errors import HostError
from forkyard.host import tls


def connect(*, proxy: str | None = None, cert: str = "") -> httpx2.Client:
    """`proxy` is an address, "DIRECT" for none, or None to follow the usual variables.

    `cert` names a file of further authorities. Credentials don't follow a redirect to another
    server.
    """
    try:
        return httpx2.Client(
            proxy=None if proxy == "DIRECT" else proxy,
            trust_env=proxy is None,
            verify=_authorities(cert),
            headers={"User-Agent": "forkyard"},
            timeout=httpx2.Timeout(60, connect=10),
            follow_redirects=True,
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        raise HostError("The proxy setting can't be used.", "Name an HTTP proxy.") from None


def _authorities(extra: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.bundle())
        if extra:
            context.load_verify_locations(extra)
    except OSError as error:
        raise HostError(
            f"Can't load the certificate authorities ({error}).",
            "Check SSL_CERT_FILE and pip's `cert` option.",
        ) from error
    return context

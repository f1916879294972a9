"""The certificate authorities that this machine trusts."""

import os
from pathlib import Path

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def bundle() -> Path | None:
    """The PEM file that the user's variables name, else the distribution's, if there is one."""
    named = (os.environ.get(variable, "") for variable in _VARIABLES)
    return next((Path(p).absolute() for p in (*named, *_SYSTEM_BUNDLES) if os.path.isfile(p)), None)

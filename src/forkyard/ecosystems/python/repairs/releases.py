"""The rule for releases of popular packages that broke much of what stood on them."""

import re

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.repairs.case import Case, testing
from forkyard.ecosystems.rules import Changes

_SIGNS = {
    "httpx<0.28": r"Client\.__init__\(\) got an unexpected keyword argument '(proxies|app)'",
    "huggingface-hub<0.26": r"cannot import name 'cached_download' from 'huggingface_hub'",
    "jinja2<3.1": r"cannot import name '(escape|Markup|context\w+)' from 'jinja2'",
    "markupsafe<2.1": r"cannot import name 'soft_unicode' from 'markupsafe'",
    "moviepy<2": r"No module named 'moviepy\.editor'",
    "numpy<1.24": r"module 'numpy' has no attribute '(bool|float|int|object|str)'",
    "numpy<2": r"numpy\.core\.multiarray failed to import|numpy\.dtype size changed"
    r"|was removed in the NumPy 2\.0 release",
    "pillow<10": r"module 'PIL\.Image' has no attribute 'ANTIALIAS'",
    "protobuf<3.21": r"Descriptors can ?not be created directly",
    "pydantic<2": r"`BaseSettings` has been moved",
    "scipy<1.13": r"cannot import name 'triu' from 'scipy\.linalg",
    "urllib3<2": r"cannot import name 'DEFAULT_CIPHERS'|keyword argument 'method_whitelist'",
    "werkzeug<3": r"cannot import name 'url_(quote|decode|encode)' from 'werkzeug\.urls'",
}
"""By the requirement that mends it."""


@testing
def breaking_release(case: Case) -> Changes:
    """Going back for one package is cheaper than another date, and works beside pins."""
    for line, pattern in _SIGNS.items():
        version = case.installed.get(lines.name_of(line))
        is_older = version is not None and not lines.stops_before(line, version)
        if not is_older and (sign := re.search(pattern, case.text)):
            yield sign[0], case.adding([line])

"""Build backends: which can make an editable install, and as of when."""

from datetime import UTC, datetime
from typing import Literal

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Minor

# setuptools 65.7 has settled editable installs. Later ones refuse old version numbers and warn
# about pkg_resources.
EDITABLE_SETUPTOOLS = datetime(2023, 1, 12, tzinfo=UTC)
# setuptools 40.8 is the first that builds a plain setup.py as a backend.
FIRST_SETUPTOOLS = datetime(2019, 2, 6, tzinfo=UTC)
# setuptools 80 starts to remove pkg_resources and the commands that old setup.py files import.
LAST_LENIENT_SETUPTOOLS = datetime(2025, 3, 1, tzinfo=UTC)

_EDITABLE_SINCE = {
    "flit_core": datetime(2021, 10, 11, tzinfo=UTC),
    "poetry.core": datetime(2022, 3, 1, tzinfo=UTC),
}
# The editable installs of meson-python need the build tools again at every import.
_NEVER_EDITABLE = ("poetry.masonry", "flit.buildapi", "mesonpy")
_WITH_EDITABLE = {"flit-core": "3.4", "poetry-core": "1.0.8", "setuptools": "64.0.3"}


def can_build(declared: Declarations, python: Minor) -> bool:
    """Before Python 3.7, only Flit could build from a standard pyproject.toml alone."""
    is_standard = (declared.manifest or "").lower().endswith(".toml")
    is_known = (declared.backend or "").startswith(("flit", "poetry"))
    return python >= (3, 7) or not is_standard or is_known or bool(declared.tree.file("setup.py"))


def requirements(declared: Declarations) -> list[str]:
    """What a build of the project is known to need."""
    listed = declared.build_requirements
    if declared.uses_setuptools and "setuptools" not in map(lines.name_of, listed):
        listed = ["setuptools>=40.8.0", *listed]
    return [*listed, "wheel"] if declared.uses_setuptools else listed


def link(declared: Declarations, python: Minor, as_of: datetime) -> Literal["backend", "wheel"]:
    backend = declared.backend or ""
    is_too_early = any(backend.startswith(b) and as_of < day for b, day in _EDITABLE_SINCE.items())
    is_capped = any(map(_rules_out_editable, declared.build_requirements))
    if python < (3, 7) or is_too_early or is_capped or backend.startswith(_NEVER_EDITABLE):
        return "wheel"
    return "backend"


def _rules_out_editable(line: str) -> bool:
    first = _WITH_EDITABLE.get(lines.name_of(line))
    return first is not None and lines.stops_before(line, first)

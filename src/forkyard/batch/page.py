"""Fills a template under pages/, to give a page that needs nothing else and obeys no stranger."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from forkyard.batch.logs import harmless

if TYPE_CHECKING:
    from jinja2 import Environment


def fill(template: str, **values: object) -> str:
    """The page. Every value is shown as text."""
    return _templates().get_template(template).render(values)


def duration(seconds: float) -> str:
    """A time, for people."""
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@cache
def _templates() -> "Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("forkyard.batch", "pages"),
        autoescape=True,
        finalize=lambda value: harmless(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script, style = (
        files("forkyard.batch").joinpath("pages", name).read_text(encoding="utf-8")
        for name in ("table.js", "style.css")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates.globals.update(script=script, script_digest=digest, style=style)
    templates.filters["duration"] = duration
    return templates

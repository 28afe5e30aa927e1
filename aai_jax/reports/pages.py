"""Single-file HTML pages from the templates beside this module. Everything is escaped."""

import base64
import functools
import math
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from aai_jax.formats.files import write_text
from aai_jax.tongue import closures


def write_page(path: Path, template: str, **context: Any) -> None:
    """Templates extend `base.html`, `include` their scripts, and pass data with `tojson`."""

    def link_to(file: str) -> str | None:
        """The address of a file, given from the page's folder, or None if it is not there."""
        return quote(file) if (path.parent / file).exists() else None

    write_text(path, _templates().get_template(template).render(context, link_to=link_to))


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def better(score: str) -> str:
    """Which way is better, for a key such as "nmse" or "test.nmse"."""
    ways = {"nmse": "lower", "rmse": "lower", "rmse_mm": "lower", "coverage": "near 0.8"}
    return ways.get(score.rpartition(".")[2], "higher")


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aai_jax.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    environment.globals.update(consonants=closures, better=better)
    return environment


def _number(value: float | None, decimals: int = 3) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:.{decimals}f}"

"""One look for every figure: a PDF for the journal, and a picture for the page."""

import contextlib
import io
import itertools
import logging
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from scipy.spatial import distance

from aai_jax.data.speakers import listed
from aai_jax.formats.files import atomic_write
from aai_jax.reports import fonts
from aai_jax.reports.pages import data_url

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
PAGE_WIDTH = 7.0  # Inches: two columns of a journal.
_NO_DATE: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


def distinct_colours(count: int) -> list[str]:
    """COLOURS, and then always the colour that is farthest from white, grey and those before it."""
    levels = np.linspace(0.1, 0.9, max(7, math.ceil((2 * count) ** (1 / 3))))
    cube = np.array(list(itertools.product(levels, repeat=3)))
    cube = cube[cube @ (0.3, 0.6, 0.1) < 0.72]  # Lighter ones do not show on paper.
    colours = list(COLOURS[:count])
    while len(colours) < count:
        taken = to_rgba_array([*colours, GREY, "white"])[:, :3]
        colours.append(to_hex(cube[distance.cdist(cube, taken).min(axis=1).argmax()]))
    return colours


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Wraps the drawing and saving of figures. Also works as a decorator: `@styled()`."""
    settings: dict[Any, Any] = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 9,
        "figure.constrained_layout.use": True,
        "font.size": 8,
        "image.cmap": "gray",
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
        "svg.fonttype": "none",  # Text stays text.
        "svg.hashsalt": "aai-jax",  # Or the ids would be random.
        "text.parse_math": False,  # A `$` in a user's label stays text.
        "axes.formatter.use_mathtext": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@styled()
def publish(figure: Figure, pdf: Path | None = None) -> str:
    """Returns the figure as an `<img>` source, and saves it as `pdf` if that is given."""
    picture = io.BytesIO()
    if fonts.add_fallbacks(figure):
        # No font here has some of the characters. An SVG leaves them to the reader's browser.
        figure.savefig(picture, format="svg", dpi=170, metadata={"Date": None})
        media_type = "image/svg+xml"
    else:
        figure.savefig(picture, format="png", dpi=170)
        media_type = "image/png"
        figure.set_layout_engine("none")  # Laid out once is enough, and is most of the cost.
    if pdf is not None:
        save(figure, pdf)
    return data_url(media_type, picture.getvalue())


@styled()
def save(figure: Figure, path: Path, title: str = "") -> None:
    """As a PDF, a PNG or an SVG. The same figure gives the same bytes."""
    kind = path.suffix.lower().removeprefix(".")
    if (undrawable := fonts.add_fallbacks(figure)) and kind != "svg":
        fonts.spell_out(figure, undrawable)
        log.warning(
            "Warning: no font on this machine has %s, so %s shows code points such as U+%04X. "
            "Install one, such as Noto Sans CJK, and run the command again.",
            listed(sorted(undrawable)),
            path.name,
            ord(min(undrawable)),
        )
    metadata = _NO_DATE[kind] | ({"Title": title} if title else {})
    with atomic_write(path) as partial:
        figure.savefig(partial, format=kind, dpi=300, metadata=metadata)

"""One look for every figure: a PDF for the journal, and a picture for the page."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from aai_jax.formats.files import atomic_write
from aai_jax.reports.pages import data_url

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
PAGE_WIDTH = 7.0  # Inches: two columns of a journal.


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
    figure.savefig(picture, format="png", dpi=170)
    if pdf is not None:
        figure.set_layout_engine("none")  # Laid out once is enough, and is most of the cost.
        with atomic_write(pdf) as partial:
            figure.savefig(partial, dpi=300, metadata={"CreationDate": None})
    return data_url("image/png", picture.getvalue())

"""Real frames above predicted ones, labelled and to scale: a figure for a paper or a talk."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aai_jax.formats.video import PREDICTED
from aai_jax.inversion.cropping import Crop
from aai_jax.inversion.moments import Moment
from aai_jax.reports.style import COLOURS, GREY, PAGE_WIDTH, save, styled

_MOST_COLUMNS = 6
# In inches.
_WIDEST_PANEL, _GAP, _ROW_LABEL, _LINE = 1.7, 0.04, 0.2, 0.135
_LETTERS_PER_INCH = 17  # Of the small print.
_SEEN = {"train": "training data", "valid": "validation data"}


class About(NamedTuple):
    run: str
    speaker: str  # Only if the run has several.
    simulated: bool


def write_figure(
    out: Path, moments: Sequence[Moment], crop: Crop, mm_per_pixel: float, about: About
) -> None:
    """The suffix of `out` gives its format."""
    save(frame_pairs(moments, crop, mm_per_pixel, about), out, title=_note(moments, about))


@styled()
def frame_pairs(moments: Sequence[Moment], crop: Crop, mm_per_pixel: float, about: About) -> Figure:
    """A column for each moment. Without `mm_per_pixel`, the scale bar is in pixels."""
    bands = math.ceil(len(moments) / _MOST_COLUMNS)
    columns = math.ceil(len(moments) / bands)
    wide = min(_WIDEST_PANEL, (PAGE_WIDTH - _ROW_LABEL) / columns - _GAP)
    high = wide * (crop.bottom - crop.top) / (crop.right - crop.left)
    names_differ = len({each.recording for each in moments}) > 1
    headings = [_heading(each, names_differ, wide) for each in moments]
    above = _LINE * max(map(len, headings)) + 2 * _GAP
    band, width = above + 2 * (high + _GAP), _ROW_LABEL + columns * (wide + _GAP)
    note = textwrap.wrap(_note(moments, about), int(_LETTERS_PER_INCH * (width - _ROW_LABEL)))
    height = bands * band + _LINE * len(note) + _GAP

    # Placed by hand, since a layout engine leaves uneven gaps between images.
    figure = Figure((width, height))
    figure.set_layout_engine("none")
    inches = figure.dpi_scale_trans
    rows = "simulated" if about.simulated else "real", "predicted"
    for index, (moment, heading) in enumerate(zip(moments, headings, strict=True)):
        left = _ROW_LABEL + index % columns * (wide + _GAP)
        top = height - index // columns * band - above
        for line, (text, look) in enumerate(reversed(heading)):
            place = left + wide / 2, top + 1.3 * _GAP + line * _LINE
            figure.text(*place, text, look, ha="center", transform=inches)
        for row, image in enumerate((moment.real, moment.predicted)):
            bottom = top - high - row * (high + _GAP)
            axes = figure.add_axes((left / width, bottom / height, wide / width, high / height))
            axes.imshow(crop.of(image), vmin=0, vmax=1, interpolation="bicubic")
            axes.set(xticks=[], yticks=[], frame_on=False)
            if index % columns == 0:
                axes.set_ylabel(rows[row], labelpad=3)
                if row == 0:
                    _scale_bar(axes, crop, mm_per_pixel)
    figure.text(_ROW_LABEL, _GAP, "\n".join(note), size=6.5, color=GREY, transform=inches)
    return figure


def _heading(moment: Moment, with_name: bool, inches: float) -> list[tuple[str, dict]]:
    """The lines above a column, each with its look."""
    room = int(_LETTERS_PER_INCH * inches)
    label = moment.phone + (f" in “{moment.word}”" if moment.word else "")
    lines: list[tuple[str, dict]] = [
        (_SEEN.get(moment.split, ""), {"size": 7, "color": COLOURS[1]}),
        *((it, {"weight": "bold"}) for it in textwrap.wrap(label, round(0.8 * room))),
        *((it, {"size": 6.5}) for it in textwrap.wrap(moment.recording, room) if with_name),
        (f"{moment.time:.2f} s, frame {moment.frame}", {"size": 7}),
    ]
    return [line for line in lines if line[0]]


def _note(moments: Sequence[Moment], about: About) -> str:
    names = {each.recording for each in moments}
    sentences = {
        f"{PREDICTED} from sound by the run {about.run}.": True,
        f"Speaker: {about.speaker}.": about.speaker,
        f"Recording: {moments[0].recording}.": len(names) == 1,
        "Simulated data, of no real person.": about.simulated,
        "Test data.": all(each.split == "test" for each in moments),
        "The model may have been trained on these frames.": moments[0].split == "unknown",
        "Repaired as for scoring.": any(each.repaired for each in moments),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _scale_bar(axes: Axes, crop: Crop, mm_per_pixel: float) -> None:
    """The longest round length that takes up to a third of the width."""
    width, unit = crop.right - crop.left, mm_per_pixel or 1
    power = 10 ** math.floor(math.log10(width * unit / 3))
    length = max(
        step * power for step in (1, 2, 5) if step == 1 or step * power <= width * unit / 3
    )
    ends = [0.05, 0.05 + length / unit / width]
    axes.plot(ends, [0.04, 0.04], "w", linewidth=2, solid_capstyle="butt", transform=axes.transAxes)
    text = f"{length:g} {'mm' if mm_per_pixel else 'pixels'}"
    shade = {"facecolor": "black", "alpha": 0.5, "linewidth": 0, "pad": 0.5}
    axes.annotate(
        text,
        (0.05, 0.04),
        (0, 3.5),
        "axes fraction",
        "offset points",
        size=6.5,
        color="white",
        bbox=shade,
    )

"""Labels in scripts that Matplotlib's own font lacks, such as Chinese. It would draw boxes."""

import contextlib
import functools
from collections.abc import Collection, Iterator

from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def add_fallbacks(figure: Figure) -> set[str]:
    """Lets the figure use this machine's fonts, and returns the characters that none has."""
    undrawable = set()
    for text in _texts(figure):
        for character in _lacking(text):
            if family := _family_with(character):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), family])))
                text.set_fontweight("normal")  # The font may have no bold.
            else:
                undrawable.add(character)
    return undrawable


def spell_out(figure: Figure, characters: Collection[str]) -> None:
    """Puts code points, such as U+554A, in the place of these characters."""

    def spelled(text: str) -> str:
        parts = (f" U+{ord(it):04X} " if it in characters else it for it in text)
        return "".join(parts).replace("  ", " ").strip(" ")

    for axis in figure.findobj(Axis):  # An axis writes its labels anew whenever it is drawn.
        labels = [it.get_text() for it in axis.get_ticklabels()]
        if any(character in characters for character in "".join(labels)):
            axis.set_ticks(axis.get_ticklocs(), [spelled(it) for it in labels])
    for text in _texts(figure):
        text.set_text(spelled(text.get_text()))


def _texts(figure: Figure) -> Iterator[Text]:
    """Those with more than ASCII."""
    for axis in figure.findobj(Axis):
        axis.get_ticklabels()  # Fills them in.
    return (text for text in figure.findobj(Text) if not text.get_text().isascii())


def _lacking(text: Text) -> list[str]:
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    return [it for it in text.get_text() if it != "\n" and not font.get_char_index(ord(it))]


@functools.cache
def _family_with(character: str) -> str:
    """Looks at the files, since Matplotlib's list misses fonts that were installed after it."""
    for path in sorted(font_manager.findSystemFonts(), key=_preference):
        with contextlib.suppress(OSError, RuntimeError):
            font = FT2Font(path)
            is_boxes = "lastresort" in font.family_name.lower().replace(" ", "")
            if font.scalable and font.get_char_index(ord(character)) and not is_boxes:
                font_manager.fontManager.addfont(path)
                return font.family_name
    return ""


def _preference(path: str) -> tuple[bool, bool, str]:
    """Plain sans-serif fonts come first, as they match the rest."""
    return "sans" not in path.lower(), "bold" in path.lower(), path

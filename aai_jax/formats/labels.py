"""Who said what: the columns that label a tongue shape, in any kind of table."""

import numpy as np
import pandas as pd

from aai_jax.formats.tables import Table

_HEADINGS = {
    "speaker": ("speaker", "subject", "participant", "talker", "client family name"),
    "vowel": ("vowel", "phone", "label", "annotation title", "note"),
    "token": ("token", "date time of recording"),
    "split": ("split",),
}
_USUAL_RATE = 30  # Frames a second, to tell neighbouring frames by their times alone.
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_labels(table: Table) -> pd.DataFrame:
    """A row for each of the table's: `place`, `speaker`, `vowel`, `token`, `split` and `frame`.

    A label that is not given is empty. `frame` is NaN unless the rows are frames of a film.
    """
    labels = {
        label: table.text(next((name for name in names if name in table.columns), label))
        for label, names in _HEADINGS.items()
    }
    splits = pd.Series(labels["split"]).str.lower().map(_SPLITS)
    if splits.isna().any():
        row = int(splits.isna().argmax())
        raise table.error(row, f"the split '{labels['split'][row]}' is not train, valid or test.")
    clock, frames_per_unit = ("frame", 1) if "frame" in table.columns else ("time", _USUAL_RATE)
    ticks = pd.Series(table.text(clock)).str.replace(",", ".")
    frames = pd.to_numeric(ticks, errors="coerce").astype(float) * frames_per_unit
    places = [f"line {line}" for line in table.cells.index]
    return pd.DataFrame({"place": places, **labels, "split": splits, "frame": frames})


def frame_labels(frames: np.ndarray, vowels: list[str] | str = "") -> pd.DataFrame:
    """The same columns for a file that only numbers its frames."""
    places = [f"frame {frame:g}" for frame in frames]
    blank = dict.fromkeys(_HEADINGS, "")
    return pd.DataFrame({"place": places, **blank, "vowel": vowels, "frame": frames.astype(float)})

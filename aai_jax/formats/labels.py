"""Who said what: the columns that label a tongue shape, in any kind of table."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from aai_jax.formats.choices import tell
from aai_jax.formats.tables import Table

_HEADINGS = {
    "speaker": (
        "speaker",
        "subject",
        "participant",
        "talker",
        "client family name",
        "client surname, given names",
    ),
    "vowel": (
        "vowel",
        "phone",
        "phoneme",
        "segment",
        "label",
        "annotation title",
        "annotation label",
        "note",
    ),
    "token": ("token", "date time of recording", "date and time of recording", "rec date"),
    "split": ("split",),
}
_CLOCKS = ("frame", "uniqueframe", "time", "seconds")
TAKE_COLUMNS = ("repetition", "rep", "trial", "word", "file")  # A new value begins a new token.
_MOST_NAMED = 12
_USUAL_RATE = 30  # Frames a second, to tell neighbouring frames by their times alone.
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_labels(table: Table) -> pd.DataFrame:
    """Each row's `place`, `speaker`, `vowel`, `token`, `split`, `frame`, `take`.

    A label that is not given is empty. `frame` is NaN unless the rows are frames of a film.
    """
    columns = label_columns(table)
    labels = {label: table.text(columns.get(label)) for label in _HEADINGS}
    splits = pd.Series(labels["split"]).str.lower().map(_SPLITS)
    if splits.isna().any():
        row = int(splits.isna().argmax())
        raise table.error(row, f"the split '{labels['split'][row]}' is not train, valid or test.")
    clock = columns.get("frame")
    frames_per_unit = _USUAL_RATE if clock in ("time", "seconds") else 1
    ticks = pd.Series(table.text(clock)).str.replace(",", ".")
    frames = pd.to_numeric(ticks, errors="coerce").astype(float) * frames_per_unit
    places = [f"line {line}" for line in table.cells.index]
    take_columns = () if "token" in columns else TAKE_COLUMNS
    takes = list(zip(labels["speaker"], *map(table.text, take_columns), strict=True))
    return pd.DataFrame(
        {"place": places, **labels, "split": splits, "frame": frames, "take": takes}
    )


def label_columns(table: Table) -> dict[str, str]:
    """The column that gives each label, where there is one."""
    found = {
        label: [name for name in names if name in table.columns]
        for label, names in (_HEADINGS | {"frame": _CLOCKS}).items()
    }
    return {label: names[0] for label, names in found.items() if names}


def tell_columns(table: Table, used: Iterable[str], unsaid: Collection[str] = ()) -> None:
    """Logs the columns that are not used, and any that gives a label under another name."""

    def named(columns: list[str]) -> str:
        names = [table.headings.get(it) or it for it in columns]
        return ", ".join(names[:_MOST_NAMED]) + (", ..." if names[_MOST_NAMED:] else "")

    used = {*used, *TAKE_COLUMNS}
    left = [it for it in table.columns if it not in used and it not in unsaid]
    roles = [
        f"{label} is {named([it])}" for label, it in label_columns(table).items() if it != label
    ]
    if left or roles:
        taken = named([it for it in table.columns if it in used])
        parts = [f"columns used: {taken}" if taken else "", ", ".join(roles)]
        parts += [f"left out: {named(left)}"] if left else []
        tell(table.name, f"{'; '.join(filter(None, parts))} (see data.columns)")


def frame_labels(frames: np.ndarray, vowels: list[str] | str = "") -> pd.DataFrame:
    """The same columns for a file that only numbers its frames."""
    places = [f"frame {frame:g}" for frame in frames]
    blank = dict.fromkeys([*_HEADINGS, "take"], "")
    return pd.DataFrame({"place": places, **blank, "vowel": vowels, "frame": frames.astype(float)})

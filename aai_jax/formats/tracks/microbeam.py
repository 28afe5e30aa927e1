"""The `.txy` files of Wisconsin's X-ray microbeam database."""

import numpy as np

from aai_jax.errors import InputError
from aai_jax.formats.listing import File
from aai_jax.formats.tables import parse_table
from aai_jax.formats.tracks.content import Tracks, axes_of

_PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")  # The last two are on the jaw.
_MISSING = 1_000_000


def read_microbeam(file: File) -> Tracks:
    """A row holds microseconds, and then each pellet's x and y in micrometres."""
    table, channels = parse_table(str(file.path), file.read()), axes_of(_PELLETS, "xy", "mm")
    rows = table.numbers(table.columns)
    rows = rows[:, ~np.isnan(rows).all(axis=0)]  # A line may end in a tab.
    if rows.shape[1] != 1 + len(channels):
        raise InputError(f"{file.path} has {rows.shape[1]} columns, not a time and 8 pellets' x, y")
    if (short := np.isnan(rows).any(axis=1)).any():
        raise table.error(int(short.argmax()), "the row is short; is the file truncated?")
    positions = np.where(rows[:, 1:] == _MISSING, np.nan, rows[:, 1:] / 1000)
    return Tracks(positions, channels, rows[:, 0] / 1e6)

"""The tables that `shapes` and `predict` write, with a row for each frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from aai_jax.data.phones import is_vowel, without_stress
from aai_jax.data.recording import Phone
from aai_jax.data.tongue.motion import Measures, Tongue
from aai_jax.formats.files import write_csv


def write_shapes(
    path: Path,
    tongue: Tongue,
    frame_rate: float,
    phones: Sequence[Phone] = (),
    predicted: bool = False,
    bounds: Measures | None = None,
) -> None:
    """`frame, time, g1..gN, x1, y1 .. xN, yN` and the measures, with NaN as an empty cell.

    Phones add `vowel, token, phone, word`, and a path over a vowel map adds `code_1, code_2`.
    `bounds` are the intervals' columns. A last column of ones, `predicted`, marks shapes that
    were not measured.
    """
    distances, points, codes = tongue.distances, tongue.points, tongue.codes
    lines = range(1, distances.shape[1] + 1)
    header = ["frame", "time", *(f"g{line}" for line in lines)]
    header += [f"{axis}{line}" for line in lines for axis in "xy"]
    header += tongue.measures
    times = np.arange(len(distances)) / frame_rate
    columns = [
        range(len(times)),
        times.round(4).tolist(),
        *distances.T.round(3).tolist(),
        *points.reshape(len(times), -1).T.round(3).tolist(),
        *(track.astype(float).round(3).tolist() for track in tongue.measures.values()),
    ]
    if phones:
        header += ["vowel", "token", "phone", "word"]
        columns += [*_vowel_columns(phones, times), *_phone_columns(phones, times)]
    if codes is not None:
        header += ["code_1", "code_2"]
        columns += codes.T.round(3).tolist()
    if bounds:
        header += bounds
        columns += [column.astype(float).round(3).tolist() for column in bounds.values()]
    if predicted:
        header.append("predicted")
        columns.append([1] * len(times))
    write_csv(path, header, zip(*columns, strict=True))


def write_predicted_tracks(path: Path, columns: Measures, frame_rate: float) -> None:
    """`time`, the columns, and ones in `predicted`, so that no run takes them for measurements."""
    rows = np.stack(list(columns.values()), axis=1)
    stamped = ([round(frame / frame_rate, 6), *row.tolist(), 1] for frame, row in enumerate(rows))
    write_csv(path, ["time", *columns, "predicted"], stamped)


def _vowel_columns(phones: Sequence[Phone], times: Float[np.ndarray, " time"]) -> list[list[str]]:
    """The vowel at each time and its number within the recording; both are empty between vowels."""
    labels = {phone.label for phone in phones}
    vowel_labels = {label for label in labels if is_vowel(label, among=labels)}
    vowels, tokens = [""] * len(times), [""] * len(times)
    for token, phone in enumerate((p for p in phones if p.label in vowel_labels), start=1):
        for frame in range(*np.searchsorted(times, (phone.start, phone.end))):
            vowels[frame], tokens[frame] = without_stress(phone.label), str(token)
    return [vowels, tokens]


def _phone_columns(phones: Sequence[Phone], times: Float[np.ndarray, " time"]) -> list[list[str]]:
    """The phone at each time, as the alignment spells it, and its word."""
    labels, words = [""] * len(times), [""] * len(times)
    for phone in phones:
        for frame in range(*np.searchsorted(times, (phone.start, phone.end))):
            labels[frame], words[frame] = phone.label, phone.word
    return [labels, words]

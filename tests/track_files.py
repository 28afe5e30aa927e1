"""Writes tracks as other people's tools do, from the formats' descriptions."""

import numpy as np
import scipy.io

from aai_jax.formats.audio import write_wav
from tests.media import tone


def curve(times, channels=2):
    """Smooth movement that is known at any time, and differs from channel to channel."""
    return 10 * np.sin(np.outer(times, 3 + np.arange(channels)) + 1)


def save_table(path, times, values=None, header="time,TT_x,TT_y", decimals=6, seconds=None):
    """With a sound of `seconds`, or as long as the table. 0 writes no sound."""
    values = curve(times, header.count(",")) if values is None else values
    rows = [
        ",".join([f"{time:.{decimals}f}", *map(str, row)])
        for time, row in zip(times, values, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *rows]) + "\n")
    if seconds != 0:
        write_wav(path.with_suffix(".wav"), tone(seconds or 2 * times[-1] - times[-2]))
    return path


def save_mview(path, sensors, rate=100, audio=None, phones=(), words=()):
    def labels(rows):
        return np.array([(label, [a, b]) for a, b, label in rows], [("LABEL", "O"), ("OFFS", "O")])

    entries = [(name, rate, signal, [], []) for name, signal in sensors.items()]
    if audio is not None:
        entries.insert(0, ("AUDIO", 20_000, audio[:, None], labels(phones), labels(words)))
    fields = ("NAME", "SRATE", "SIGNAL", "PHONES", "WORDS")
    structs = np.empty(len(entries), [(field, "O") for field in fields])
    for index, entry in enumerate(entries):
        structs[index] = entry
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, {path.stem: structs})
    return path


def save_est(path, times, values, names, order="<", present=None):
    """`order` is a byte order, or "ascii". Without `present`, the rows have no such flag."""
    rows = np.column_stack([times, values] if present is None else [times, present, values])
    lines = [
        "EST_File Track",
        f"DataType {'ascii' if order == 'ascii' else 'binary'}",
        f"ByteOrder {'10' if order == '>' else '01'}",
        f"NumFrames {len(rows)}",
        f"NumChannels {values.shape[1]}",
        *([] if present is None else ["BreaksPresent true"]),
        "",
        *(f"Channel_{index} {name}" for index, name in enumerate(names)),
        "EST_Header_End\n",
    ]
    if order == "ascii":
        body = "".join("\t".join(f"{it:.6f}" for it in row) + " \n" for row in rows).encode()
    else:
        body = rows.astype(f"{order}f4").tobytes()
    path.write_bytes("\n".join(lines).encode() + body)
    return path


def save_pos(path, positions, rate=None):
    """`positions` is [time, sensors, 3]. Without a rate, the file is an AG500's."""
    angles = np.where(positions.any(axis=-1, keepdims=True), [45, -45, 3, 0], 0)
    header = (
        f"AG50xDATA_V003\n00004096\nNumberOfChannels={positions.shape[1]}\n"
        f"SamplingFrequencyHz={rate}\n"
    ).encode()
    body = np.dstack([positions, angles]).astype("<f4").tobytes()
    path.write_bytes((header.ljust(4096, b"\0") if rate else b"") + body)
    return path


def save_txy(path, micrometres):
    rows = np.column_stack([6866 * np.arange(len(micrometres)), micrometres])
    np.savetxt(path, rows, "%d", delimiter="\t")
    return path

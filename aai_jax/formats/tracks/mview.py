"""mview's struct array, as in the Haskins corpus and USC-TIMIT's `EMA/` tree. It states no unit."""

import statistics
from pathlib import Path
from typing import Any

import numpy as np

from aai_jax.data.recording import FASTEST_TRACKS, Channel, Phone
from aai_jax.data.waveforms import Audio, standard_waveform
from aai_jax.errors import InputError
from aai_jax.formats.listing import File
from aai_jax.formats.matlab import read_structs, structs_in
from aai_jax.formats.tracks.content import Tracks, axes_of

_FIELDS = {"NAME", "SRATE", "SIGNAL"}


def is_mview(path: Path) -> bool:
    try:
        return any(entry.keys() >= _FIELDS for entry in read_structs(path))
    except InputError:
        return False


def read_mview(file: File) -> Tracks:
    """The sensors' positions, with the sound and its phones if they are there."""
    entries = [entry for entry in read_structs(file.source()) if entry.keys() >= _FIELDS]
    try:
        return _from_entries([entry for entry in entries if np.size(entry["SIGNAL"])])
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"{file.path} cannot be read as mview's tracks: {error}") from error


def _from_entries(entries: list[dict[str, Any]]) -> Tracks:
    sound = next((it for it in entries if it["SRATE"] >= FASTEST_TRACKS), {})
    rates = [it["SRATE"] for it in entries if it["SRATE"] < FASTEST_TRACKS]
    if not rates:
        raise InputError("it holds no sensor with a NAME, an SRATE and a SIGNAL")
    rate = statistics.mode(rates)
    sensors = [it for it in entries if it["SRATE"] == rate]
    channels, columns = [], []
    for sensor in sensors:
        name, signal = str(sensor["NAME"]).strip(), np.asarray(sensor["SIGNAL"], float)
        positions = signal.reshape(len(signal), -1).T[:3]  # Any further columns are angles.
        is_single = len(positions) == 1
        channels += [Channel(name)] if is_single else axes_of([name], "xyz"[: len(positions)])
        columns += list(positions)
    values = np.full((max(map(len, columns)), len(columns)), np.nan)
    for padded, column in zip(values.T, columns, strict=True):
        padded[: len(column)] = column
    return Tracks(
        values,
        channels,
        rate=float(rate),
        unused=[str(it["NAME"]) for it in entries if it["SRATE"] != rate and it is not sound],
        audio=_audio(sound) if sound else None,
        phones=_phones(sound),
    )


def _audio(entry: dict[str, Any]) -> Audio:
    signal = np.asarray(entry["SIGNAL"])
    if signal.dtype.kind == "i":
        signal = signal / -float(np.iinfo(signal.dtype).min)
    return standard_waveform(signal, float(entry["SRATE"])).astype(np.float32)


def _phones(entry: dict[str, Any]) -> tuple[Phone, ...]:
    phones, words = (
        [_labelled(it) for it in labels if np.size(it["LABEL"])]
        for labels in (structs_in(entry.get("PHONES")), structs_in(entry.get("WORDS")))
    )

    def word_at(time: float) -> str:
        return next((word.label for word in words if word.start <= time < word.end), "")

    return tuple(it._replace(word=word_at((it.start + it.end) / 2)) for it in phones)


def _labelled(label: dict[str, Any]) -> Phone:
    start, end = label["OFFS"]
    return Phone(float(start), float(end), str(label["LABEL"]))

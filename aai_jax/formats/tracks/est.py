"""Edinburgh Speech Tools' tracks, as in MOCHA-TIMIT and mngu0. They state no unit."""

import re

import numpy as np

from aai_jax.data.recording import Channel
from aai_jax.errors import InputError
from aai_jax.formats.listing import File
from aai_jax.formats.tracks.content import Tracks

_NOT_A_POSITION = r".*_(o[xyz]|rms|newflag)"  # mngu0's orientations, and its notes on the fit.


def read_est(file: File) -> Tracks:
    """A row holds its time, then perhaps a flag that is 0 in a gap, then the channels."""
    data = file.read()
    end = re.search(rb"EST_Header_End\r?\n", data)
    if not (data.startswith(b"EST_File Track") and end):
        raise InputError(f"{file.path} does not begin with the whole header of an EST track")
    text, body = data[: end.start()].decode(errors="replace"), data[end.end() :]
    header = dict(re.findall(r"^(\S+)[ \t]+(.*\S)", text, re.MULTILINE))
    first = 2 if header.get("BreaksPresent", "false") != "false" else 1
    try:
        count, width = int(header["NumFrames"]), int(header["NumChannels"])
        if header["DataType"] == "ascii":
            numbers = np.array(body.split(), float)
        else:
            order = ">" if header.get("ByteOrder") == "10" else "<"
            numbers = np.frombuffer(body, f"{order}f4", len(body) // 4).astype(float)
    except (KeyError, ValueError) as error:
        raise InputError(f"{file.path} is a damaged EST track, at {error}") from error
    if min(count, width) < 1 or len(numbers) != count * (first + width):
        raise InputError(
            f"{file.path} is truncated or damaged: it holds {len(numbers)} numbers, "
            f"not {count} frames of {first + width}"
        )
    rows = numbers.reshape(count, -1)
    if first == 2:
        rows[rows[:, 1] == 0, first:] = np.nan

    names = [header.get(f"Channel_{index}", "") for index in range(width)]
    # A channel without a name of its own goes by its number.
    names = [it if it and names.count(it) == 1 else str(index) for index, it in enumerate(names)]
    used = [index for index, name in enumerate(names) if not re.fullmatch(_NOT_A_POSITION, name)]
    return Tracks(
        rows[:, first:][:, used],
        [Channel(names[index]) for index in used],
        rows[:, 0],
        unused=[name for index, name in enumerate(names) if index not in used],
    )

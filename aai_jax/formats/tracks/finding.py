"""Which files of a folder are recorded tracks. Tables and `.txt` files hold much else."""

from aai_jax.errors import InputError
from aai_jax.formats.listing import (
    AUDIO_SUFFIXES,
    TABLE_SUFFIXES,
    TRACKS,
    VIDEO_SUFFIXES,
    File,
)
from aai_jax.formats.pairing import Take, pair_files, stem_of
from aai_jax.formats.tables import parse_table
from aai_jax.formats.tracks.table import TIME

_HEADER_BYTES = 4096


def is_predicted(file: File) -> bool:
    """Whether it is a table with a column `predicted`, as `predict` writes."""
    if file.suffix not in TABLE_SUFFIXES:
        return False
    # Parsing takes long, so it only confirms. The zeros are UTF-16's.
    has_word = b"predicted" in _start_of(file).replace(b"\0", b"").lower()
    return has_word and _has_heading(file, "predicted")


def pair_tracks(files: list[File]) -> tuple[list[Take], list[File]]:
    """A take for each file of tracks with sound, and the sounds and tracks that lack the other."""
    sounds = {stem_of(it).lower() for it in files if it.suffix in AUDIO_SUFFIXES + VIDEO_SUFFIXES}

    def is_something_else(file: File) -> bool:
        """Such as a transcript, or a wall's table. A faulty table with a sound is not."""
        is_in_doubt = file.suffix == ".txt" or stem_of(file).lower() not in sounds
        return file.suffix in TABLE_SUFFIXES and is_in_doubt and not _has_heading(file, TIME)

    takes, orphans = pair_files([it for it in files if not is_something_else(it)], TRACKS)
    silent = {
        it.video: it for it in takes if not (it.audio or it.film) and it.video.suffix != ".mat"
    }
    return [take for take in takes if take.video not in silent], [*orphans, *silent]


def _has_heading(file: File, pattern: str) -> bool:
    try:
        start = parse_table(str(file.path), _start_of(file))
    except InputError:
        return False
    has_numbers = bool(start.is_numeric().any())  # A transcript may have the word "time" too.
    return has_numbers and start.header_row(pattern) is not None


def _start_of(file: File) -> bytes:
    try:
        return file.read(_HEADER_BYTES)
    except InputError:
        return b""  # If it is a take's file, reading it will name the fault.

"""Dividing a speaker's recordings into training, validation and test."""

import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import PurePosixPath

from aai_jax.errors import InputError
from aai_jax.recording import SPLITS, Recording

Splits = dict[str, list[Recording]]

_USC_TIMIT_NAME = re.compile(r"(?:^|/)usctimit_mri_[fm]\d+_(\d{3}_\d{3})$", re.IGNORECASE)
_PAPER_HELD_OUT = {
    **dict.fromkeys(("081_085", "171_175", "251_255", "401_405"), "valid"),
    **dict.fromkeys(("146_150", "441_445"), "test"),
}
_SPLIT_FOLDERS = {name: name for name in SPLITS} | {"val": "valid", "validation": "valid"}

_FEWEST_TEXTS = 5  # With fewer, holding two out would leave too little to learn from.
_TEXTS_PER_HELD_OUT = 14
_SHORTEST_HELD_OUT = 0.25  # Of the median recording.
_SHARES = {"train": 0.7, "valid": 0.1, "test": 0.2}
_GAP_SECONDS = 0.5  # Neighbouring frames are nearly the same, so the parts must not touch.
_LARGEST_RECORD_BYTES = 2**28


def paper_split(name: str) -> str | None:
    """The first paper's split for a USC-TIMIT recording, and None for any other name."""
    match = _USC_TIMIT_NAME.search(name)
    return _PAPER_HELD_OUT.get(match[1], "train") if match else None


def folder_split(path: PurePosixPath) -> str | None:
    """The split that a file's innermost `train`, `valid` or `test` folder names."""
    named = (_SPLIT_FOLDERS.get(part.lower()) for part in reversed(path.parent.parts))
    return next(filter(None, named), None)


def split_recordings(recordings: Sequence[Recording], fixed: dict[str, str | None]) -> Splits:
    """Puts recordings where `fixed` says, by name, and fills any empty split from the rest."""
    splits = {
        split: [each for each in recordings if (fixed.get(each.name) or "train") == split]
        for split in SPLITS
    }
    if not splits["train"]:
        raise InputError("no usable recording is left to train on")
    if wanted := [split for split in SPLITS[1:] if not splits[split]]:
        texts = _scorable_texts(splits["train"])
        if len(texts) >= _FEWEST_TEXTS:
            splits |= _hold_out_texts(splits["train"], texts, wanted)
        else:
            splits |= _hold_out_endings(splits["train"], wanted)
    return {
        split: [piece for each in members for piece in _storable_pieces(each)]
        for split, members in splits.items()
    }


def _text_of(name: str) -> str:
    """What repetitions share. The 75-speaker corpus also numbers each scan: `2drt_12_vcv1_r2`."""
    return re.sub(r"_r\d+(?=_|$)|(?<=_2drt)_\d+(?=_[a-z])", "", name.lower())


def _scorable_texts(recordings: list[Recording]) -> list[str]:
    """In order, without those so short, like a false start, that their score would be chance."""
    enough = _SHORTEST_HELD_OUT * statistics.median(each.seconds for each in recordings)
    return list(dict.fromkeys(_text_of(each.name) for each in recordings if each.seconds >= enough))


def _hold_out_texts(recordings: list[Recording], texts: list[str], wanted: list[str]) -> Splits:
    """The last texts test, and those before them validate."""
    count = max(1, round(len(texts) / _TEXTS_PER_HELD_OUT))
    held_out = [split for split in wanted for _ in range(count)]
    chosen = dict(zip(texts[-len(held_out) :], held_out, strict=True))
    return {
        split: [each for each in recordings if chosen.get(_text_of(each.name), "train") == split]
        for split in ("train", *wanted)
    }


def _hold_out_endings(recordings: list[Recording], wanted: list[str]) -> Splits:
    """Cuts each recording 70/10/20 in time. The gap comes out of the earlier part."""
    splits: Splits = {split: [] for split in ("train", *wanted)}
    for recording in recordings:
        frames = len(recording.frames)
        gap = max(1, min(round(_GAP_SECONDS * recording.frame_rate), frames // 40))
        stop, share = frames, 1.0
        for split in reversed(splits):
            share = 0 if split == "train" else share - _SHARES[split]
            first = round(share * frames)
            if first < stop:
                splits[split].append(_piece(recording, first, stop))
            stop = first - gap
    if not all(splits.values()):
        raise InputError(f"{recordings[0].name} is too short to divide; bring more recordings")
    return splits


def _storable_pieces(recording: Recording) -> list[Recording]:
    """A TFDS record is copied several times as it is written, and cannot exceed 2 GB."""
    count = -(-recording.frames.nbytes // _LARGEST_RECORD_BYTES)
    if count == 1:
        return [recording]
    edges = [len(recording.frames) * index // count for index in range(count + 1)]
    return [_piece(recording, first, stop) for first, stop in itertools.pairwise(edges)]


def _piece(recording: Recording, first: int, stop: int) -> Recording:
    start, end = first / recording.frame_rate, stop / recording.frame_rate
    return recording.cut(first, stop, f"{recording.name} [{start:.1f}-{end:.1f} s]")

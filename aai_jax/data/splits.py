"""Dividing a speaker's recordings into training, validation and test."""

import itertools
import logging
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from aai_jax.data.recording import SPLITS, Recording, whole_name
from aai_jax.data.texts import FEWEST_TEXTS, group_by_r_number, group_texts
from aai_jax.errors import InputError

log = logging.getLogger(__name__)

Splits = dict[str, list[Recording]]

_USC_TIMIT_NAME = re.compile(r"(?:^|/)usctimit_mri_[fm]\d+_(\d{3}_\d{3})$", re.IGNORECASE)
_PAPER_HELD_OUT = {
    **dict.fromkeys(("081_085", "171_175", "251_255", "401_405"), "valid"),
    **dict.fromkeys(("146_150", "441_445"), "test"),
}
_SPLIT_FOLDERS = {name: name for name in SPLITS} | {"val": "valid", "validation": "valid"}

SPLIT_RULE = 2
_GROUPINGS = {1: group_by_r_number, 2: group_texts}  # A run keeps the rule that it began with.
_TEXTS_PER_HELD_OUT = 14  # About the share that the first paper holds out in all.
_SHORTEST_HELD_OUT = 0.25  # Of the median recording.
_SHARES = {"train": 0.7, "valid": 0.1, "test": 0.2}
_GAP_SECONDS = 0.5  # Neighbouring frames are nearly the same, so the parts must not touch.
_SHORTEST_REST_SECONDS = 0.5  # Of a recording that `first_minutes` cuts. Less holds no word.
# A TFDS record is copied several times as it is written, and cannot exceed 2 GB.
LARGEST_RECORD_BYTES = 2**28


def paper_split(name: str) -> str | None:
    """The first paper's split for a USC-TIMIT recording, and None for any other name."""
    match = _USC_TIMIT_NAME.search(name)
    return _PAPER_HELD_OUT.get(match[1], "train") if match else None


def folder_split(path: PurePosixPath) -> str | None:
    """The split that a file's innermost `train`, `valid` or `test` folder names."""
    named = (_SPLIT_FOLDERS.get(part.lower()) for part in reversed(path.parent.parts))
    return next(filter(None, named), None)


def is_split_folder(name: str) -> bool:
    return name.lower() in _SPLIT_FOLDERS


def split_recordings(
    recordings: Sequence[Recording], fixed: Mapping[str, str | None], rule: int = SPLIT_RULE
) -> Splits:
    """Puts recordings where `fixed` says, by name, and fills any empty split from the rest."""
    if rule not in _GROUPINGS:
        raise InputError(f"data.split_rule must be {SPLIT_RULE}, not {rule}")
    splits = {
        split: [each for each in recordings if (fixed.get(each.name) or "train") == split]
        for split in SPLITS
    }
    if not splits["train"]:
        raise InputError("no usable recording is left to train on")
    if wanted := [split for split in SPLITS[1:] if not splits[split]]:
        text_of = _GROUPINGS[rule](splits["train"])
        texts = _scorable_texts(splits["train"], text_of)
        if len(texts) >= FEWEST_TEXTS:
            splits |= _hold_out_texts(splits["train"], text_of, texts, wanted)
        else:
            log.info("There are too few texts to hold some out, so each recording is cut in time.")
            splits |= _hold_out_endings(splits["train"], wanted)
    return {
        split: [piece for each in members for piece in _storable_pieces(each)]
        for split, members in splits.items()
    }


def repeated_in_training(
    train: Sequence[Recording], held_out: Sequence[Recording]
) -> list[tuple[str, str]]:
    """The name of each whole held-out recording that repeats a training text, and that one's."""
    whole = [each for each in (*train, *held_out) if each.name == whole_name(each.name)]
    text_of = group_texts(whole)
    trained = {text_of[each.name]: each.name for each in train if each.name in text_of}
    texts = {each.name: text_of.get(each.name, "") for each in held_out}
    return [(name, trained[text]) for name, text in texts.items() if text in trained]


def first_minutes(recordings: Sequence[Recording], minutes: float) -> list[Recording]:
    """The recordings that fill so many minutes, of which the last is cut to fit."""
    kept: list[Recording] = []
    left = round(60 * minutes * recordings[0].frame_rate)
    for each in recordings:
        if len(each.frames) > left:
            if left >= _SHORTEST_REST_SECONDS * each.frame_rate:
                kept.append(_piece(each, 0, left))
            break
        kept.append(each)
        left -= len(each.frames)
    if not kept:
        raise InputError(f"data.train_minutes={minutes:g} leaves too little to train on")
    return kept


def _scorable_texts(recordings: list[Recording], text_of: Mapping[str, str]) -> list[str]:
    """In order, without those so short, like a false start, that their score would be chance."""
    enough = _SHORTEST_HELD_OUT * statistics.median(each.seconds for each in recordings)
    return list(dict.fromkeys(text_of[each.name] for each in recordings if each.seconds >= enough))


def _hold_out_texts(
    recordings: list[Recording], text_of: Mapping[str, str], texts: list[str], wanted: list[str]
) -> Splits:
    """The last texts test, and those before them validate."""
    count = max(1, round(len(texts) / _TEXTS_PER_HELD_OUT))
    held_out = [split for split in wanted for _ in range(count)]
    chosen = dict(zip(texts[-len(held_out) :], held_out, strict=True))
    for text, split in chosen.items():
        names = ", ".join(each.name for each in recordings if text_of[each.name] == text)
        log.info("Held out for %s, as one text: %s", split, names)
    return {
        split: [each for each in recordings if chosen.get(text_of[each.name], "train") == split]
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
    count = -(-recording.frames.nbytes // LARGEST_RECORD_BYTES)
    if count == 1:
        return [recording]
    edges = [len(recording.frames) * index // count for index in range(count + 1)]
    return [_piece(recording, first, stop) for first, stop in itertools.pairwise(edges)]


def _piece(recording: Recording, first: int, stop: int) -> Recording:
    start, end = first / recording.frame_rate, stop / recording.frame_rate
    return recording.cut(first, stop, f"{recording.name} [{start:.1f}-{end:.1f} s]")

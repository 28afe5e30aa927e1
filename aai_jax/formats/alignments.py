"""Phone alignments: USC-TIMIT's `.trans` files and Praat's TextGrids."""

import bisect
import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from praatio.utilities import errors as praat_errors
from praatio.utilities import textgrid_io

from aai_jax.data.recording import Phone
from aai_jax.errors import InputError
from aai_jax.formats.files import atomic_write
from aai_jax.formats.tables import decode_text

SUFFIXES = (".trans", ".textgrid")


def read_phones(name: str, data: bytes) -> tuple[Phone, ...]:
    """The phones of a `.trans` file or a TextGrid, in order and never overlapping.

    Rows that end before they start are dropped, and gaps stay gaps. The last phones may lie
    beyond the end of the sound. `name` gives the format, by its suffix, and labels messages.
    """
    text = unicodedata.normalize("NFC", decode_text(data))
    parse = _parse_textgrid if name.lower().endswith(".textgrid") else _parse_trans
    phones = sorted((p for p in parse(name, text) if p.end > p.start), key=lambda p: p.start)
    limits = [*(phone.start for phone in phones[1:]), math.inf]
    return tuple(
        Phone(phone.start, min(phone.end, limit), phone.label, phone.word)
        for phone, limit in zip(phones, limits, strict=False)
        if limit > phone.start
    )


def write_trans(path: Path, phones: Iterable[Phone]) -> None:
    """Writes USC-TIMIT's `start,end,phone,word,sentence,number`, the last two left empty."""
    rows = (f"{p.start:.4f},{p.end:.4f},{p.label},{p.word},,\n" for p in phones)
    with atomic_write(path) as temporary:
        temporary.write_text("".join(rows), encoding="utf-8")


def _parse_trans(name: str, text: str) -> list[Phone]:
    # Not a CSV: sentences hold bare commas and quotes. Only the first four fields are sound.
    phones: list[Phone] = []
    for number, line in enumerate(text.splitlines(), start=1):
        start, end, label, word, *_ = (field.strip(' \t"') for field in f"{line},,,".split(","))
        is_header = not phones and start.lower() == "start"
        if is_header or not (start or end or label):
            continue
        if not all(re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", t) for t in (start, end)):
            raise InputError(
                f"{name}, line {number}: expected start,end,phone,word with times in seconds, "
                f"but found {line[:40]!r}."
            )
        phones.append(Phone(float(start), float(end), label, word))
    return phones


def _parse_textgrid(name: str, text: str) -> list[Phone]:
    try:
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)
        tiers = {
            tier["name"]: [(float(a), float(b), label.strip()) for a, b, label in tier["entries"]]
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier"
        }
    except (praat_errors.PraatioException, ValueError, LookupError) as error:
        raise InputError(f"{name} is not a whole TextGrid; save it from Praat as text.") from error
    named = [tier for tier in tiers if re.search(r"phon|segment|vowel|^mau$", tier.lower())]
    candidates = named or list(tiers)
    if not named and len(tiers) != 1:
        raise InputError(f"{name}: name the tier of phones 'phones'; its tiers are {candidates}.")
    phones = max((tiers[tier] for tier in candidates), key=len)
    words = next((tiers[tier] for tier in tiers if re.search("word|^ort", tier.lower())), [])
    starts = [start for start, _, _ in words]

    def word_at(time: float) -> str:
        index = bisect.bisect_right(starts, time) - 1
        return words[index][2] if index >= 0 and time < words[index][1] else ""

    return [Phone(start, end, label, word_at((start + end) / 2)) for start, end, label in phones]

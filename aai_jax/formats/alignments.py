"""Phone alignments: USC-TIMIT's `.trans`, Praat's TextGrids, TIMIT's `.phn`, and `.lab` files."""

import bisect
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from aai_jax.data.phones import is_silence
from aai_jax.data.recording import USUAL_LENGTH_GAP, Phone
from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.files import atomic_write
from aai_jax.formats.tables import decode_text
from aai_jax.formats.textgrid import Interval, read_tiers
from aai_jax.formats.tiers import phones_and_words

_NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_SECONDS_FIRST = r"\s*(\d+\s+)?(?!0\.0*\s)\d{0,4}\.\d"  # A time with a decimal point.
_TIMIT_RATE, _HTK_RATE = 16_000, 10_000_000  # Ticks a second.
_OTHER_RATES = (1, 1000, 8000, 16_000, 20_000, 22_050, 32_000, 44_100, 48_000, _HTK_RATE)
_SHORTEST_SECONDS = 0.1


def read_phones(name: str, data: bytes, tier: str = "", seconds: float = 0.0) -> tuple[Phone, ...]:
    """The phones of a label file, in order and never overlapping.

    Rows that end before they start are dropped, and gaps stay gaps. The last phones may lie
    beyond the end of the sound. A file of words alone gives phones with an empty label.

    Args:
        name: Gives the format, by its suffix, and labels messages.
        data: The file's content.
        tier: A TextGrid's tier of phones, where the names leave doubt.
        seconds: The length of the sound, if known, which settles the unit of a `.phn` or `.lab`.
    """
    suffix = Path(name).suffix.lower()
    if suffix == ".textgrid":
        found = _with_words(*phones_and_words(name, read_tiers(name, data), tier))
    else:
        lines = unicodedata.normalize("NFC", decode_text(data)).splitlines()
        if suffix in (".phn", ".lab"):
            usual = _TIMIT_RATE if suffix == ".phn" else _HTK_RATE
            if any(re.match(_SECONDS_FIRST, line) for line in lines):
                usual = 1
            found = _in_seconds(name, _parse_lab(name, lines), usual, seconds)
        else:
            found = _parse_trans(name, lines)
    phones = sorted((p for p in found if p.end > p.start), key=lambda p: p.start)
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


def _parse_trans(name: str, lines: list[str]) -> list[Phone]:
    # Not a CSV: sentences hold bare commas and quotes. Only the first four fields are sound.
    phones: list[Phone] = []
    for number, line in enumerate(lines, start=1):
        start, end, label, word, *_ = (field.strip(' \t"') for field in f"{line},,,".split(","))
        is_header = not phones and start.lower() == "start"
        if is_header or not (start or end or label):
            continue
        if not _are_numbers(start, end):
            raise InputError(
                f"{name}, line {number}: expected start,end,phone,word with times in seconds, "
                f"but found {line[:40]!r}."
            )
        phones.append(Phone(float(start), float(end), label, word))
    return phones


def _parse_lab(name: str, lines: list[str]) -> list[Phone]:
    """HTK's `start end phone [score] [word]`, or below a line `#`, ESPS's `end colour phone`."""
    rows = [line.split() for line in lines]
    header = rows.index(["#"]) + 1 if ["#"] in rows else 0
    if not any(_are_numbers(*row[:2]) for row in rows if row):
        tell(name, "it has no times, so it gives no phones")  # An aligner's input, with the text.
        return []
    phones = [Phone(0.0, 0.0, "")]
    for number, row in enumerate(rows[header:], start=header + 1):
        if row == ["///"]:  # Other guesses of the recogniser follow.
            break
        if len(row) < 2 and "".join(row)[:1] in ("", ".", "#", '"'):  # A master label file's marks.
            continue
        if len(row) < 2 or not _are_numbers(*row[:2]):
            raise InputError(
                f"{name}, line {number}: expected a start, an end and a phone, "
                f"but found {' '.join(row)[:40]!r}."
            )
        start, end = (phones[-1].end, float(row[0])) if header else map(float, row[:2])
        label, *words = [*(row[2:3] or [""]), *(it for it in row[3:] if not _are_numbers(it))]
        if words and lines[number - 1].count("\t") == 2:  # Audacity's text, which is no phone.
            phones.append(Phone(start, end, "", " ".join(row[2:])))
            continue
        if re.fullmatch(r"s\d", label):  # A state. The first of each phone's names that phone.
            if not words:
                phones[-1] = phones[-1]._replace(end=end)
                continue
            label, *words = words
        label = re.sub(r".*?-([^-+]+)\+.*", r"\1", label)  # Without its context.
        word = "" if is_silence(label) else next(iter(() if header else words), phones[-1].word)
        phones.append(Phone(start, end, label, word))
    return phones[1:]


def _in_seconds(name: str, phones: list[Phone], rate: int, seconds: float) -> list[Phone]:
    """Other programs write these formats in seconds, or count samples at another rate."""
    if not (last := max((phone.end for phone in phones), default=0)):
        return []
    fitting = [it for it in (rate, *_OTHER_RATES) if abs(last / it - seconds) < 0.03 * seconds]
    if fitting and fitting[0] != rate:
        rate = fitting[0]
        tell(name, f"its times are read as {rate} to a second, which fits the sound")
    if not _SHORTEST_SECONDS <= last / rate <= (seconds or math.inf) + USUAL_LENGTH_GAP:
        raise InputError(
            f"{name} ends at {last:.10g}, which is {last / rate:.3g} s and does not fit the sound; "
            "give its times in seconds, with a decimal point"
        )
    return [phone._replace(start=phone.start / rate, end=phone.end / rate) for phone in phones]


def _with_words(phones: Sequence[Interval], words: Sequence[Interval]) -> list[Phone]:
    """Each phone with the word at its middle. A stretch with no phone is divided among words."""
    starts = [word.start for word in words]

    def word_at(time: float) -> str:
        index = bisect.bisect_right(starts, time) - 1
        return words[index].text if index >= 0 and time < words[index].end else ""

    found = []
    for start, end, label in phones or [word._replace(text="") for word in words]:
        inner = starts[bisect.bisect_right(starts, start) : bisect.bisect_left(starts, end)]
        for a, b in itertools.pairwise([start, *([] if label else inner), end]):
            found.append(Phone(a, b, label, word_at((a + b) / 2)))
    return found


def _are_numbers(*fields: str) -> bool:
    return all(re.fullmatch(_NUMBER, field) for field in fields)

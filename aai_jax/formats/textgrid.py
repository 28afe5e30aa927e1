"""Praat's TextGrids, in each form that it saves: long, short, chronological and binary.

To Praat, a text file is a row of numbers, strings and flags. All the rest is comment, which is
why the long form, the short form and other programs' variations are one format.
"""

import io
import re
import struct
import unicodedata
from typing import NamedTuple

from aai_jax.errors import InputError
from aai_jax.formats.tables import decode_text

_TOKEN = re.compile(r'"(?:[^"]|"")*"|![^\r\n]*|[^\s="]+')
_VALUE = re.compile(r'"|<\w+>|[-+]?\.?\d')
_BINARY = b"ooBinaryFile"


class Interval(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    has_points: bool  # Then each interval ends where it starts.


def read_tiers(name: str, data: bytes) -> list[Tier]:
    try:
        if data.startswith(_BINARY):
            values = _BinaryValues(data.removeprefix(_BINARY))
            return _tier_by_tier(values.kind(), values)
        text = _TextValues(decode_text(data))
        if "chronological" in text.text():
            return _chronological(text)
        return _tier_by_tier(text.kind(), text)
    except (ValueError, IndexError, struct.error) as error:
        raise InputError(f"{name} is not a whole TextGrid: {error}") from error


class _TextValues:
    def __init__(self, text: str) -> None:
        self.left = [token for token in _TOKEN.findall(text) if _VALUE.match(token)][::-1]

    def _next(self) -> str:
        if not self.left:
            raise ValueError("it ends early")
        return self.left.pop()

    def text(self) -> str:
        if not (token := self._next()).startswith('"'):
            raise ValueError(f"{token[:20]} stands where a text should")
        return token[1:-1].replace('""', '"')

    kind = text

    def number(self) -> float:
        if (token := self._next()).startswith(('"', "<")):
            raise ValueError(f"{token[:20]!r} stands where a number should")
        return float(token.replace(",", "."))

    def count(self) -> int:
        return int(self._next())

    def exists(self) -> bool:
        return self._next() == "<exists>"


class _BinaryValues:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)

    def _read(self, layout: str) -> tuple:
        return struct.unpack(f">{layout}", self._file.read(struct.calcsize(f">{layout}")))

    def text(self) -> str:
        (length,) = self._read("H")
        if length != 0xFFFF:
            return self._read(f"{length}s")[0].decode("latin-1")
        units = b""
        for _ in range(*self._read("H")):  # It counts characters, and some take two units.
            units += self._read("2s")[0]
            units += self._read("2s")[0] if 0xD8 <= units[-2] <= 0xDB else b""
        return units.decode("utf-16-be")

    def kind(self) -> str:
        return self._read(f"{self._read('B')[0]}s")[0].decode("latin-1")

    def number(self) -> float:
        return self._read("d")[0]

    def count(self) -> int:
        return self._read("i")[0]

    def exists(self) -> bool:
        return self._read("?")[0]


type _Values = _TextValues | _BinaryValues


def _tier_by_tier(kind: str, values: _Values) -> list[Tier]:
    if kind != "TextGrid":
        raise ValueError(f"it holds a {kind[:20]}")
    _skip_span(values)
    tiers = []
    for _ in range(values.count() if values.exists() else 0):
        tier = _empty_tier(values)
        tier.intervals.extend(_interval(values, tier) for _ in range(values.count()))
        tiers.append(tier)
    return tiers


def _chronological(values: _TextValues) -> list[Tier]:
    _skip_span(values)
    tiers = [_empty_tier(values) for _ in range(values.count())]
    while values.left:
        tier = tiers[values.count() - 1]
        tier.intervals.append(_interval(values, tier))
    return tiers


def _empty_tier(values: _Values) -> Tier:
    kind, name = values.kind(), values.text()
    _skip_span(values)
    return Tier(_tidy(name), [], has_points=kind != "IntervalTier")


def _interval(values: _Values, tier: Tier) -> Interval:
    start = values.number()
    end = start if tier.has_points else values.number()
    return Interval(start, end, _tidy(values.text()))


def _skip_span(values: _Values) -> None:
    values.number()
    values.number()


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())

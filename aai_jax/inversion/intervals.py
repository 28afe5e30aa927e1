"""80% intervals around predicted tracks, whatever the network.

A log-linear model gives the size of the error at each frame, from what is known without the truth.
It is then scaled until it covers 80% of the validation frames.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from aai_jax.data.recording import Channel

COVERAGE = 0.8

_NEARBY_SECONDS = 0.1  # About a phone.
_PENALTY_SECONDS = 1  # Of speech in which no cue tells anything. It steadies a small corpus.
_STEPS = 12  # Of Fisher scoring, by which the slopes have settled.
_WORST_RATIO = 8  # Of an error to its expected size. Beyond that, a sensor has probably jumped.
_OWN_LEVEL_SECONDS = 10  # With less validation speech, a channel leans on the others' level.

Values = Float[np.ndarray, "_time _channels"]
Cues = Float[np.ndarray, "_time _channels _cues"]


class Estimate(NamedTuple):
    """Predicted tracks, and the bounds between which 80% of the true values are expected."""

    channels: tuple[Channel, ...]
    values: Values
    low: Values
    high: Values

    @property
    def columns(self) -> dict[str, Float[np.ndarray, " _time"]]:
        """The values, by their channel's name."""
        return {it.name: column for it, column in zip(self.channels, self.values.T, strict=True)}

    @property
    def bounds(self) -> dict[str, Float[np.ndarray, " _time"]]:
        """`X_low` and `X_high` for each channel X."""
        return {
            f"{channel.name}_{side}": values[:, index]
            for index, channel in enumerate(self.channels)
            for side, values in (("low", self.low), ("high", self.high))
        }

    def part(self, frames: slice) -> "Estimate":
        return Estimate(self.channels, *(each[frames] for each in self[1:]))


class Errors(NamedTuple):
    """Of one recording, in standard units. A gap in the truth is NaN."""

    cues: Cues
    errors: Values


def cues_of(standard: Values, loudness: Float[np.ndarray, " _time"], frame_rate: float) -> Cues:
    """Errors depend on the position, on how fast things move, and on whether anything is heard."""

    def nearby(values: np.ndarray, spans: int = 1) -> np.ndarray:
        frames = 2 * round(spans * _NEARBY_SECONDS * frame_rate / 2) + 1
        return uniform_filter1d(values, frames, axis=0, mode="nearest")

    position = standard.clip(-3, 3)  # So that an outlier's square does not explode the width.
    steps = abs(np.diff(position, axis=0, prepend=position[:1]))
    speed = np.sqrt(nearby(steps * frame_rate * _NEARBY_SECONDS).clip(min=0))
    shared = speed.mean(axis=1), nearby(loudness), nearby(loudness, spans=5)
    cues = np.broadcast_arrays(1, position, position**2 / 2, speed, *(it[:, None] for it in shared))
    return np.stack(cues, axis=-1, dtype=np.float32)


class Intervals(NamedTuple):
    """`kernel` gives the logarithm of a half-width. `explained` is each channel's validation r2."""

    kernel: Float[np.ndarray, "channels cues"]
    explained: Float[np.ndarray, " channels"]

    @classmethod
    def fit(
        cls, train: Sequence[Errors], valid: Sequence[Errors], frame_rate: float
    ) -> "Intervals":
        """Both splits tell where errors are large, but only validation tells how large."""
        splits = [Errors(*map(np.concatenate, zip(*it, strict=True))) for it in (train, valid)]
        unseen, channels = splits[1], range(splits[1].errors.shape[1])
        kernel = np.array([_gamma_regression(splits, it, frame_rate) for it in channels])
        ratios = np.ma.masked_invalid(abs(unseen.errors) / _half_widths(kernel, unseen.cues))
        if not ratios.count():
            return cls(kernel, np.zeros(len(kernel)))
        usual = _quantile(ratios)
        own = np.array([_quantile(each) if each.count() else usual for each in ratios.T])
        trust = ratios.count(axis=0) / (ratios.count(axis=0) + _OWN_LEVEL_SECONDS * frame_rate)
        levels = own**trust * usual ** (1 - trust)
        kernel[:, 0] += np.log(levels * _quantile(ratios / levels))
        variances = np.ma.masked_invalid(unseen.errors**2).mean(axis=0).filled(1)
        return cls(kernel, (1 - variances).clip(0, 1))

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> "Intervals":
        return cls(*(np.array(facts[name], float) for name in cls._fields))

    def half_widths(self, cues: Cues, lost: float = 0.0) -> Values:
        """`lost` is the share of the explained variance that an unfamiliar voice turns to error."""
        extra = ndtri((1 + COVERAGE) / 2) * np.sqrt(lost * self.explained)
        return np.hypot(_half_widths(self.kernel, cues), extra)


def _half_widths(kernel: Float[np.ndarray, "channels cues"], cues: Cues) -> Values:
    return np.exp(np.vecdot(cues, kernel))


def _quantile(ratios: np.ma.MaskedArray) -> float:
    return max(float(np.quantile(ratios.compressed(), COVERAGE)), 1e-6)


def _gamma_regression(
    splits: Sequence[Errors], channel: int, frame_rate: float
) -> Float[np.ndarray, " cues"]:
    """The slopes are common to the splits, but each has its own level. The first's is returned."""
    parts = []
    for cues, errors in splits:
        if (known := np.isfinite(errors[:, channel])).any():
            parts.append(
                (cues[known, channel, 1:].astype(float), abs(errors[known, channel]) + 1e-6)
            )
    x = np.concatenate([cues - cues.mean(axis=0) for cues, _ in parts])
    slopes, penalty = np.zeros(x.shape[1]), _PENALTY_SECONDS * frame_rate
    curvature = x.T @ x + penalty * np.eye(len(slopes))
    for _ in range(_STEPS):
        ratios = [sizes / np.exp(cues @ slopes) for cues, sizes in parts]
        surprise = np.concatenate([np.minimum(it / it.mean(), _WORST_RATIO) - 1 for it in ratios])
        slopes += np.linalg.solve(curvature, x.T @ surprise - penalty * slopes) / 2
    cues, sizes = parts[0]
    return np.append(np.log(np.mean(sizes / np.exp(cues @ slopes))), slopes)

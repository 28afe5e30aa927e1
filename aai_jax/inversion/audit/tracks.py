"""Sound and video as short, white, high-passed vectors, ready to be compared at many lags.

Video is thinned to about 25 steps a second. Sound has `FINE` steps to each of those, and lags count
the sound's steps from `-REACH`: lag `REACH` is no offset.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from aai_jax.data.recording import Recording
from aai_jax.data.spool import streamed
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.features import log_mel
from aai_jax.inversion.audit.findings import HeadMove
from aai_jax.inversion.audit.pixels import hold_still, shrink, shrinkage
from aai_jax.inversion.images import Video
from aai_jax.inversion.targets import Basis

FINE = 2  # Lags in each step, so that an offset is found to about 20 ms.
REACH = 76  # About 1.5 s.
LAGS = 2 * REACH + 1

_STEPS_PER_SECOND = 25  # About USC-TIMIT's frame rate, which is enough to follow the tongue.
_THUMBNAIL_SIDE = 34  # Half of USC-TIMIT's. The articulators still show, with less noise.
_COMPONENTS = 24  # Of the image. Later ones are mostly noise.
_BANDS = 24  # Enough to follow the formants, and too few to resolve the pitch.
_SLOW_STEPS = 6  # What changes more slowly says little about timing, and is taken out.
_JUMP = 2.2  # Times the usual change from step to step.
_BASIS_FRAMES = 4000  # Plenty for so few components.
_BLOCK = 256  # Steps at a time, to bound memory.


@dataclasses.dataclass(frozen=True, eq=False)
class Track:
    """`sound[FINE * step + lag]` goes with `picture[step]`. Where either is missing, it is zero."""

    picture: Float[np.ndarray, "steps components"]
    sound: Float[np.ndarray, "fine_steps bands"]
    dead: Bool[np.ndarray, " steps"]
    glitch: Bool[np.ndarray, " steps"]  # Dead, or a jump: where frames are likely to go missing.
    step_seconds: float
    stretch: float = 1.0  # Seconds of sound in a second of video.

    @property
    def lag_seconds(self) -> float:
        return self.step_seconds * self.stretch / FINE


def at_every_lag(values: np.ndarray) -> Float[np.ndarray, "steps ... lags"]:
    """A view of values on the sound's steps, with a row for each of the picture's."""
    return np.lib.stride_tricks.sliding_window_view(values, LAGS, axis=0)[::FINE]


class Source(NamedTuple):
    """A recording, with what the other checks found in it."""

    recording: Recording
    dead: Bool[np.ndarray, " time"]
    moves: Sequence[HeadMove]


class TrackMaker(NamedTuple):
    """One speaker's image basis, and the matrices that whiten their picture and sound."""

    basis: Basis
    white_picture: Float[np.ndarray, "components components"]
    white_sound: Float[np.ndarray, "bands bands"]

    @classmethod
    def fit(cls, sources: Sequence[Source]) -> tuple["TrackMaker", list[list[Track]]]:
        """Also gives each source's `tracks`."""
        thumbnails = [_thumbnails(each.recording, each.moves) for each in streamed(sources)]
        stride = sum(map(len, thumbnails)) // _BASIS_FRAMES + 1
        basis = Basis.of([each[::stride] for each in thumbnails], _COMPONENTS)
        raw = [
            _raw_tracks(*pair, basis) for pair in zip(streamed(sources), thumbnails, strict=True)
        ]
        maker = cls(
            basis,
            _whitener([options[0].picture for options in raw]),
            _whitener([options[0].sound for options in raw]),
        )
        return maker, [list(map(maker._whitened, options)) for options in raw]

    def tracks(self, source: Source) -> list[Track]:
        """A track at the header's frame rate. If the lengths of video and sound call that rate
        into question, there is a second at the rate that makes them end together.
        """
        thumbnails = _thumbnails(source.recording, source.moves)
        return list(map(self._whitened, _raw_tracks(source, thumbnails, self.basis)))

    def _whitened(self, track: Track) -> Track:
        picture, sound = track.picture @ self.white_picture, track.sound @ self.white_sound
        return dataclasses.replace(track, picture=_tamed(picture), sound=_tamed(sound))


def _raw_tracks(source: Source, thumbnails: Video, basis: Basis) -> list[Track]:
    recording = source.recording
    group = _frames_per_step(recording)
    lost = np.logical_or.reduceat(source.dead, np.arange(0, len(source.dead), group))
    picture = _high_pass(basis.encode(thumbnails)["coefficients"], ~lost, _SLOW_STEPS)
    differences = np.diff(thumbnails.astype(np.int16), axis=0, prepend=thumbnails[:1])
    change = abs(differences).mean(axis=(1, 2))
    glitch = lost | (change > _JUMP * np.percentile(change, 75))
    stretches = [1.0]
    stretch = len(recording.audio) / SAMPLE_RATE / recording.seconds
    if abs(recording.length_gap) > 1 and 0.2 < stretch < 5:
        stretches.append(stretch)
    seconds = group / recording.frame_rate
    return [
        Track(picture, _sound(recording, len(picture), each), lost, glitch, seconds, each)
        for each in stretches
    ]


def _frames_per_step(recording: Recording) -> int:
    return max(1, round(recording.frame_rate / _STEPS_PER_SECOND))


def _thumbnails(recording: Recording, moves: Sequence[HeadMove]) -> Video:
    """Small frames, one for each step, with the head held still."""
    group, factor = _frames_per_step(recording), shrinkage(recording.frames, _THUMBNAIL_SIDE)
    blocks = []
    for first in range(0, len(recording.frames), _BLOCK * group):
        block = shrink(recording.frames[first : first + _BLOCK * group], factor)
        block = np.pad(block, ((0, -len(block) % group), (0, 0), (0, 0)), mode="edge")
        blocks.append(np.rint(block.reshape(-1, group, *block.shape[1:]).mean(1)).astype(np.uint8))
    small = [dataclasses.replace(m, right=m.right / factor, down=m.down / factor) for m in moves]
    return hold_still(np.concatenate(blocks), recording.frame_rate / group, small)


def _sound(recording: Recording, steps: int, stretch: float) -> np.ndarray:
    group, length = _frames_per_step(recording), FINE * (steps - 1) + LAGS
    frame_rate = recording.frame_rate / stretch
    middle_of_first_step = round((group - 1) / 2 / frame_rate * SAMPLE_RATE)
    audio = recording.audio[middle_of_first_step:]
    mel = log_mel(audio, SAMPLE_RATE, 2 * FINE * frame_rate / group, _BANDS)
    mel = ndimage.gaussian_filter1d(mel, 1.5, axis=0)[::2]
    values = _high_pass(mel, np.ones(len(mel), bool), FINE * _SLOW_STEPS)[: length - REACH]
    return np.pad(values, ((REACH, length - REACH - len(values)), (0, 0)))


def _high_pass(values: np.ndarray, valid: np.ndarray, sigma: float) -> np.ndarray:
    weight = valid[:, None].astype(np.float32)
    slow, share = (ndimage.gaussian_filter1d(x, sigma, axis=0) for x in (values * weight, weight))
    return (values - slow / np.maximum(share, 1e-6)) * weight


def _whitener(signals: list[np.ndarray]) -> np.ndarray:
    """Strongest direction first. The weakest, which hold mostly noise, are not fully raised."""
    moments = sum(signal.T @ signal for signal in signals)
    count = sum(np.count_nonzero(signal.any(axis=1)) for signal in signals)
    variances, directions = np.linalg.eigh(moments / max(count, 1))
    return (directions / np.sqrt(variances.clip(0) + 0.05 * variances.mean() + 1e-9))[:, ::-1]


def _tamed(values: np.ndarray) -> np.ndarray:
    """Bounds each step's length, so that a cough or a jolt cannot outvote the speech."""
    power = np.mean(values**2, axis=1, keepdims=True)
    return (values / np.sqrt(np.maximum(power / 1.5, 1))).astype(np.float32)

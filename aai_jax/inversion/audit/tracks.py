"""Sound and video as short, white, high-passed vectors, ready to be compared at many lags.

Video is thinned to about 25 steps a second. Sound has `FINE` steps to each of those, and lags count
the sound's steps from `-REACH`: lag `REACH` is no offset.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from aai_jax.features import log_mel
from aai_jax.inversion.audit.findings import HeadMove
from aai_jax.inversion.audit.pixels import hold_still, shrink, shrinkage
from aai_jax.inversion.images import Basis, Pixels
from aai_jax.recording import SAMPLE_RATE, Recording

FINE = 2
REACH = 76  # About 1.5 s.
LAGS = 2 * REACH + 1

_STEPS_PER_SECOND = 25
_THUMBNAIL_SIDE = 34
_COMPONENTS = 24
_BANDS = 24
_SLOW_STEPS = 6  # What changes more slowly says little about timing, and is taken out.
_JUMP = 2.2  # Times the usual change from step to step.
_BASIS_FRAMES = 4000
_BLOCK = 256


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


def make_tracks(
    recordings: Sequence[Recording],
    dead: Sequence[Bool[np.ndarray, " time"]],
    moves: Sequence[Sequence[HeadMove]],
) -> list[list[Track]]:
    """For each recording, a track at its header's frame rate and, if their lengths call that in
    doubt, another at the rate that makes video and sound end together."""
    thumbnails = list(map(_thumbnails, recordings, moves))
    stride = sum(map(len, thumbnails)) // _BASIS_FRAMES + 1
    basis = Basis.fit([each[::stride] for each in thumbnails], _COMPONENTS)
    tracks = []
    for recording, thumbnail, is_dead in zip(recordings, thumbnails, dead, strict=True):
        group = _frames_per_step(recording)
        lost = np.logical_or.reduceat(is_dead, np.arange(0, len(is_dead), group))
        picture = _high_pass(basis.encode(thumbnail)[0], ~lost, _SLOW_STEPS)
        change = abs(np.diff(thumbnail.astype(np.int16), axis=0, prepend=thumbnail[:1])).mean(
            (1, 2)
        )
        glitch = lost | (change > _JUMP * np.percentile(change, 75))
        heard = len(recording.audio) / SAMPLE_RATE
        stretches = [1.0]
        if abs(heard - recording.seconds) > 1 and 0.2 < heard / recording.seconds < 5:
            stretches.append(heard / recording.seconds)
        seconds = group / recording.frame_rate
        tracks.append(
            [
                Track(picture, _sound(recording, len(picture), s), lost, glitch, seconds, s)
                for s in stretches
            ]
        )
    white_picture = _whitener([each[0].picture for each in tracks])
    white_sound = _whitener([each[0].sound for each in tracks])
    return [
        [
            dataclasses.replace(
                track,
                picture=_tamed(track.picture @ white_picture),
                sound=_tamed(track.sound @ white_sound),
            )
            for track in options
        ]
        for options in tracks
    ]


def _frames_per_step(recording: Recording) -> int:
    return max(1, round(recording.frame_rate / _STEPS_PER_SECOND))


def _thumbnails(recording: Recording, moves: Sequence[HeadMove]) -> Pixels:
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

"""Faults that show in the video alone or in the sound alone."""

import dataclasses
import itertools

import numpy as np
from jaxtyping import Bool, Float

from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.inversion.audit.findings import Kind, Problem, source_time
from aai_jax.inversion.audit.pixels import shrink, shrinkage

_SURVEY_SIDE = 68  # USC-TIMIT's. Larger frames are shrunk to about this.
_WINDOW_SECONDS = 1.5  # Long enough for speech to average out of a mean image.
_BLANK_CONTRAST = 0.2  # Of the recording's usual contrast.
_STILL_CHANGE = 0.05  # Of its usual change from frame to frame.
_SHORTEST_FREEZE = 0.12  # Seconds. Converting a frame rate repeats frames for less.
_HOP = SAMPLE_RATE // 50
_NO_SOUND = 10 ** (-80 / 10)  # Power. Dither lies below it, and the quietest usable speech above.
_SHORTEST_DROPOUT = 0.8  # Seconds. Longer than any closure of a stop.
_GATED_PAUSES = 5  # This many digital silences are the work of a noise gate.
_LONGEST_PAUSE = 4.0  # Seconds. A gated pause between sentences is shorter.


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    """What one pass over a recording yields. Its images are `shrinkage` times smaller."""

    black: Bool[np.ndarray, " time"]
    frozen: Bool[np.ndarray, " time"]
    edges: list[int]  # The frames at which the windows begin and end.
    means: Float[np.ndarray, "windows height width"]
    variances: Float[np.ndarray, "windows height width"]
    shrinkage: int
    power: Float[np.ndarray, " hops"]

    @property
    def dead(self) -> Bool[np.ndarray, " time"]:
        return self.black | self.frozen

    @property
    def is_lifeless(self) -> bool:
        """A video that is frozen throughout still has its first frame."""
        return bool(self.dead[1:].all())


def survey(recording: Recording) -> Survey:
    frames, factor = recording.frames, shrinkage(recording.frames, _SURVEY_SIDE)
    count = min(max(1, round(recording.seconds / _WINDOW_SECONDS)), len(frames))
    edges = [len(frames) * index // count for index in range(count + 1)]
    contrast, change = np.zeros((2, len(frames)))
    means, variances = [], []
    for first, stop in itertools.pairwise(edges):
        window = shrink(frames[first:stop], factor)
        flat = window.reshape(len(window), -1)
        before = shrink(frames[max(first - 1, 0)][None], factor).reshape(1, -1)
        change[first:stop] = abs(np.diff(flat, axis=0, prepend=before)).mean(axis=1)
        contrast[first:stop] = flat[:, ::3].std(axis=1)
        lit = window[contrast[first:stop] >= _BLANK_CONTRAST * contrast[first:stop].max()]
        means.append(lit.mean(axis=0))
        variances.append(np.mean((lit - means[-1]) ** 2, axis=0))
    black = contrast < max(_BLANK_CONTRAST * np.percentile(contrast, 90), 0.5)
    frozen = _frozen(change, black, recording.frame_rate)
    hops = recording.audio[: len(recording.audio) // _HOP * _HOP].reshape(-1, _HOP)
    return Survey(black, frozen, edges, np.array(means), np.array(variances), factor, hops.var(1))


def runs(mask: Bool[np.ndarray, " time"]) -> list[tuple[int, int]]:
    """The start and stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _frozen(change: np.ndarray, black: np.ndarray, frame_rate: float) -> np.ndarray:
    """Repeats of one frame. Unlike a speaker at rest in a noiseless video, they stop abruptly."""
    frozen = np.zeros(len(change), bool)
    usual = np.percentile(change[~black], 75) if not black.all() else 0
    still = (change <= _STILL_CHANGE * usual) & ~black
    still[0] = False
    for first, stop in runs(still):
        around = change[max(first - 2, 0) : stop + 2]
        if stop - first >= max(_SHORTEST_FREEZE * frame_rate, 2) and around.max() >= usual / 2:
            frozen[first:stop] = True
    return frozen


def dead_frames(seen: Survey, recording: Recording) -> list[Problem]:
    problems, frame_rate = [], recording.frame_rate
    masks: dict[Kind, np.ndarray] = {"black": seen.black, "frozen": seen.frozen}
    for kind, mask in masks.items():
        for first, stop in runs(mask):
            start, frames = first / frame_rate, "frame" if stop - first == 1 else "frames"
            message = f"{stop - first} {kind} {frames} at {source_time(recording, start):.2f} s"
            problems.append(Problem(kind, start, stop / frame_rate, message))
    return problems


def loudness(seen: Survey) -> float:
    return float(np.percentile(seen.power, 98)) if len(seen.power) else 0.0


def is_silent(seen: Survey, usual_loudness: float) -> bool:
    """No sound at all, or a steady hiss far below the other recordings' speech."""
    loud = loudness(seen)
    hiss = loud < usual_loudness / 100 and loud < 3 * np.median(seen.power)
    return loud < _NO_SOUND or bool(hiss and len(seen.power) * _HOP > _LONGEST_PAUSE * SAMPLE_RATE)


def dropouts(seen: Survey) -> list[tuple[float, float]]:
    """Long stretches of digital silence, in seconds on the sound's clock."""
    empty = seen.power <= min(_NO_SOUND, 1e-6 * loudness(seen))
    spans = [(first * _HOP / SAMPLE_RATE, stop * _HOP / SAMPLE_RATE) for first, stop in runs(empty)]
    shortest = _SHORTEST_DROPOUT if len(spans) < _GATED_PAUSES else _LONGEST_PAUSE
    return [(start, end) for start, end in spans if end - start >= shortest]


def clipping(recording: Recording) -> list[Problem]:
    """Samples that pile up at the peak, whatever its level. Those of speech thin out there."""
    size = abs(recording.audio)
    peak = np.percentile(size, 99.95)
    at_peak, near_peak = (int(np.sum(size > share * peak)) for share in (0.92, 0.84))
    if at_peak < max(2 * (near_peak - at_peak), 0.002 * len(size), 40):
        return []
    message = f"{at_peak / len(size):.1%} of the sound is clipped"
    return [Problem("clipped", 0.0, recording.seconds, message)]

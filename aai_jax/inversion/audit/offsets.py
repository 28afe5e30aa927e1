"""From paths of lags to offsets in seconds, where zero is the speaker's own timing.

Articulation leads sound a little, by an amount that depends on the speaker and on what is said. To
"correct" that would harm a sound corpus, so an offset counts only if it is larger than the width of
the peak at which sound and picture fit.
"""

from collections.abc import Sequence

import numpy as np

from aai_jax.data.recording import Recording
from aai_jax.inversion.audit import paths
from aai_jax.inversion.audit.findings import Match, Problem, Segment, source_time
from aai_jax.inversion.audit.paths import Leg
from aai_jax.inversion.audit.sync import Timing
from aai_jax.inversion.audit.tracks import FINE, LAGS, REACH

# In lags, of which there are about 48 a second. The first two were measured on the clean reference
# recordings: connected speech has a narrow peak, and slow syllables a wide one.
_NATURAL_RANGE = (3.0, 5.0)  # Each way, for the narrowest peak and for the widest.
_USUAL_LEAD = (0.0, 1.3)  # Likewise: anticipation both widens the peak and moves it.
_SMALLEST_SHARE = 0.6  # Of that range, by which a recording must differ from its fellows.
_SHIFTS = np.arange(-12, 13)  # A quarter of a second each way, which holds the whole peak.

_WORTH_MOVING = 6.0  # Nats by which an offset must beat none.
# The lead also varies from syllable to syllable, which only a longer recording averages out. An
# offset must exceed this over the root of the length in seconds: 0.17 s in 1 s, and 0.12 s in 2 s.
_LEAD_OF_A_SECOND = 0.17
_SHORTEST_WITH_A_STEP = 2.5  # Seconds. In less, each side has a syllable or two to match by chance.
_MATCH_STEPS = 35  # 1.4 s to a row of the picture: fewer would show only noise.
_FULL_MATCH = 10.0  # Nats. A row with less is drawn paler.
# The natural range each way, as a share of the peak's width at half height.
_RANGE_PER_WIDTH = 0.75


def find_zero(timings: Sequence[Timing]) -> tuple[float, float]:
    """The lag that counts as no offset, and the smallest departure from it that counts as one."""
    aligned = [timing for timing in timings if timing.path]
    if not aligned:
        return REACH, _NATURAL_RANGE[1]
    strength = np.sum(sum(map(_shifted_covariances, aligned)) ** 2, axis=(1, 2))
    peak = (strength - (strength.max() + strength.min()) / 2).clip(0) + 1e-9
    natural = float(np.clip(_RANGE_PER_WIDTH * np.count_nonzero(peak > 1e-9), *_NATURAL_RANGE))
    lead = np.interp(natural, _NATURAL_RANGE, _USUAL_LEAD)
    best = float(REACH + lead - np.average(_SHIFTS, weights=peak))

    # Recordings that agree on a lead within the natural range are the ones that are in step.
    level = [
        leg for each in aligned for leg in each.path if not leg.rise and each.track.stretch == 1
    ]
    legs = [leg for leg in level if abs(leg.lag - best) <= natural]
    if not legs:
        return best, _SMALLEST_SHARE * natural
    lags = np.array([leg.lag for leg in legs])
    support = np.exp(-((lags[:, None] - lags) ** 2)) * [leg.stop - leg.first for leg in legs]
    # The favourite is a lag that many seconds support, and that lies near the peak.
    credit = np.sqrt(support.sum(axis=1)) * np.exp(-2 * ((lags - best) / natural) ** 2)
    return float(np.average(lags, weights=support[credit.argmax()])), _SMALLEST_SHARE * natural


def _shifted_covariances(timing: Timing) -> np.ndarray:
    track = timing.track
    rows = FINE * np.arange(len(track.picture)) + paths.lags_along(timing.path)
    shifted = (track.sound.take(rows + shift, axis=0, mode="clip") for shift in _SHIFTS)
    return np.array([sound.T @ track.picture for sound in shifted])


def to_segments(
    timing: Timing, zero: float, smallest: float, seconds: float
) -> tuple[Segment, ...]:
    """The path in seconds, without the offsets, steps and drift that are too small to trust."""
    legs: list[Leg] = []
    for leg in timing.path:
        if abs(leg.rise) < 2 * smallest:
            level = timing.scores[leg.first : leg.stop].sum(axis=0)
            gain = level[round(leg.lag)] - level[round(zero)]
            in_step = abs(leg.lag - zero) < smallest or gain < _WORTH_MOVING
            leg = Leg(leg.first, leg.stop, zero if in_step else leg.lag)
        if legs and abs(leg.lag - legs[-1].lag) < smallest:
            longer = max(legs[-1], leg, key=lambda each: each.stop - each.first)
            leg = Leg(legs.pop().first, leg.stop, longer.lag)
        legs.append(leg)

    track, segments = timing.track, []
    for leg in legs:
        start, end = leg.first * track.step_seconds, min(leg.stop * track.step_seconds, seconds)
        offset = (leg.lag - zero) * track.lag_seconds + (track.stretch - 1) * (start + end) / 2
        drift = leg.rise * track.lag_seconds / (end - start) + track.stretch - 1
        segments.append(Segment(round(start, 4), round(end, 4), round(offset, 3), round(drift, 6)))
    return tuple(segments)


def is_within_chance(segments: Sequence[Segment], seconds: float, is_shared: bool) -> bool:
    """Whether a recording that is in sync, and this short, could seem to have this timing.

    An offset that `is_shared` with the other recordings has their evidence too.
    """
    if len(segments) > 1 and seconds < _SHORTEST_WITH_A_STEP:
        return True
    ends = [abs(each.offset_at(time)) for each in segments for time in (each.start, each.end)]
    return not is_shared and 0 < max(ends, default=0) < _LEAD_OF_A_SECOND / seconds**0.5


def timing_problems(segments: Sequence[Segment], recording: Recording) -> list[Problem]:
    problems, frame_rate = [], recording.frame_rate
    for before, segment in zip((None, *segments), segments, strict=False):
        span = segment.start, segment.end
        if segment.drift:
            first, last = map(segment.offset_at, span)
            message = (
                f"the offset drifts from {first:+.2f} to {last:+.2f} s, as if the video ran at "
                f"{frame_rate / (1 + segment.drift):.4g} fps and not {frame_rate:.4g}"
            )
            problems.append(Problem("drift", *span, message))
        elif before:
            message = (
                f"the offset steps from {before.offset_s:+.2f} to {segment.offset_s:+.2f} s "
                f"at {source_time(recording, segment.start):.1f} s"
            )
            problems.append(Problem("step", segment.start, segment.start, message))
        elif segment.offset_s:
            side = "late" if segment.offset_s > 0 else "early"
            message = f"the sound is {abs(segment.offset_s):.2f} s {side}"
            problems.append(Problem("offset", *span, message))
    return problems


def to_match(timing: Timing, zero: float) -> Match:
    """The scores, coarse enough to keep with a finding. A row across a step would hide it."""
    track, legs = timing.track, timing.path or (Leg(0, len(timing.scores), zero),)
    firsts = np.concatenate(
        [leg.first + paths.block_edges(leg.stop - leg.first, _MATCH_STEPS)[:-1] for leg in legs]
    )
    grid = np.add.reduceat(timing.scores[:, ::FINE], firsts).clip(0)
    grid = np.rint(100 * grid / grid.max(axis=1, keepdims=True).clip(_FULL_MATCH)).astype(int)
    times = np.append(firsts, len(timing.scores)) * track.step_seconds
    low, high = ((lag - zero) * track.lag_seconds for lag in (-1, LAGS))
    return Match(grid.tolist(), times.tolist(), low, high, track.stretch - 1)

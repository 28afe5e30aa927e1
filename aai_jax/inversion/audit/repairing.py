"""Acting on an audit's findings."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from aai_jax.data.recording import Recording, crop_phones
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.inversion.audit.damage import runs
from aai_jax.inversion.audit.findings import Finding, Segment
from aai_jax.inversion.audit.pixels import hold_still

_LOST = ("black", "frozen", "silent", "misfit")
_LEFT_ALONE = ("clipped", "other_speaker", "file")
_AROUND_A_STEP = 0.1  # Seconds on each side. A step's moment is known no better.
_SHORTEST_PIECE = 0.5  # Seconds. A shorter piece is nearly all edge.


def repair(recordings: Sequence[Recording], findings: Sequence[Finding]) -> list[Recording]:
    """The recordings realigned, with the head held still and without what cannot be saved.

    Findings are matched by name, so one audit serves each split in turn. A recording with nothing
    to mend comes back as the same object. One with a break in it comes back in pieces, so that no
    model's context crosses the break; one with nothing left does not come back.
    """
    by_name = {finding.name: finding for finding in findings}
    return [piece for each in recordings for piece in _repair_one(each, by_name[each.name])]


def _repair_one(recording: Recording, finding: Finding) -> list[Recording]:
    if all(problem.kind in _LEFT_ALONE for problem in finding.problems):
        return [recording]
    rate = recording.frame_rate
    frames = hold_still(recording.frames, rate, finding.head)
    recording = dataclasses.replace(recording, frames=frames)
    stretches = list(_usable_stretches(recording, finding))
    pieces = [_realigned(recording, *stretch) for stretch in stretches]
    if len(pieces) == 1:
        return pieces
    return [
        dataclasses.replace(piece, name=f"{piece.name} [{first / rate:.1f}-{stop / rate:.1f} s]")
        for piece, (first, stop, _) in zip(pieces, stretches, strict=True)
    ]


def _usable_stretches(recording: Recording, finding: Finding) -> Iterator[tuple[int, int, Segment]]:
    """The runs of frames that are alive, have their sound, and share a segment."""
    rate, times = recording.frame_rate, np.arange(len(recording.frames)) / recording.frame_rate

    def between(start: float, end: float) -> np.ndarray:
        return (times >= start - 0.5 / rate) & (times < end - 0.5 / rate)

    usable = np.ones(len(times), bool)
    for problem in finding.problems:
        if problem.kind in _LOST:
            usable &= ~between(problem.start, problem.end)
        elif problem.kind == "step":
            usable &= ~between(problem.start - _AROUND_A_STEP, problem.end + _AROUND_A_STEP)
    for segment in finding.segments or (Segment(0, recording.seconds, 0),):
        sound_times = times + segment.offset_at(times)
        has_sound = (sound_times >= 0) & (sound_times < (len(recording.audio) - 1) / SAMPLE_RATE)
        for first, stop in runs(usable & has_sound & between(segment.start, segment.end)):
            if stop - first >= min(_SHORTEST_PIECE * rate, len(times) / 2):
                yield first, stop, segment


def _realigned(recording: Recording, first: int, stop: int, segment: Segment) -> Recording:
    """Frames `first` to `stop` with their sound. Labels follow the sound, which keeps its speed."""
    rate, frames = recording.frame_rate, recording.frames[first:stop]
    if segment.drift:
        speed = 1 + segment.drift
        frames = frames[np.rint(np.arange(int((len(frames) - 1) * speed) + 1) / speed).astype(int)]
    start = first / rate + segment.offset_at(first / rate)
    end = start + len(frames) / rate
    audio = recording.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    phones = crop_phones(recording.phones, start, end)
    first += recording.first_frame
    return dataclasses.replace(
        recording, audio=audio, frames=frames, phones=phones, first_frame=first
    )

"""The audit of a corpus: each check in turn, and their findings together."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from aai_jax.errors import InputError
from aai_jax.inversion.audit import damage, offsets
from aai_jax.inversion.audit.damage import Survey
from aai_jax.inversion.audit.findings import Finding, HeadMove, Problem, Segment
from aai_jax.inversion.audit.head import Template, track_head
from aai_jax.inversion.audit.sync import find_misfits, synchronise
from aai_jax.inversion.audit.tracks import Track, make_tracks
from aai_jax.recording import Recording

_MOVING = 0.6  # Of the recording's usual motion.

_Surveys = dict[Recording, Survey]


def audit(recordings: Sequence[Recording]) -> list[Finding]:
    """A finding for each recording, in order. Audit a corpus whole: each one informs the others."""
    names = collections.Counter(recording.name for recording in recordings)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two recordings are named {repeated[0]}; rename one")
    surveys = {each: damage.survey(each) for each in _progress(recordings, "checking frames")}
    findings = {}
    # A video that is frozen throughout still has its first frame.
    living = {each: seen for each, seen in surveys.items() if not seen.dead[1:].all()}
    groups = sorted(_by_head(living), key=lambda group: -sum(each.seconds for each in group[0]))
    for group, template in groups:
        for recording, finding in zip(group, _audit_speaker(group, template), strict=True):
            if group is not groups[0][0]:
                stranger = _other_speaker(recording, next(iter(groups[0][0])))
                finding = dataclasses.replace(finding, problems=(stranger, *finding.problems))
            findings[recording] = finding
    return [
        findings.get(each)
        or Finding(each.name, each.seconds, tuple(damage.dead_frames(seen, each.frame_rate)))
        for each, seen in surveys.items()
    ]


def _progress(recordings: Sequence[Recording], work: str) -> Iterator[Recording]:
    return iter(tqdm(recordings, work, unit="recording", leave=False, delay=2, disable=None))


def _by_head(surveys: _Surveys) -> Iterator[tuple[_Surveys, Template]]:
    """Groups of recordings whose images differ by no more than a rigid move."""
    while surveys:
        size = next(iter(surveys)).frames.shape[1:]
        sized = {each: seen for each, seen in surveys.items() if each.frames.shape[1:] == size}
        template = Template.of(list(sized.values()))
        group = {each: seen for each, seen in sized.items() if template.resembles(seen)} or sized
        yield group, template
        surveys = {each: seen for each, seen in surveys.items() if each not in group}


def _audit_speaker(surveys: _Surveys, template: Template) -> Iterator[Finding]:
    recordings = list(surveys)
    moves = [
        track_head(each, surveys[each], template)
        for each in _progress(recordings, "checking heads")
    ]
    timings = synchronise(make_tracks(recordings, [seen.dead for seen in surveys.values()], moves))
    zero, smallest = offsets.find_zero(timings)
    usual_loudness = float(np.percentile(list(map(damage.loudness, surveys.values())), 75))
    results = zip(surveys.items(), moves, timings, find_misfits(timings), strict=True)
    for (recording, seen), head, timing, is_misfit in results:
        segments = offsets.to_segments(timing, zero, smallest, recording.seconds)
        if damage.is_silent(seen, usual_loudness):
            segments, sound = (), [Problem("silent", 0.0, recording.seconds, "there is no sound")]
        elif is_misfit:
            message = "the sound fits at no offset up to 1.3 s: is it another recording's?"
            sound = [Problem("misfit", 0.0, recording.seconds, message)]
        else:
            sound = [*_lost_sound(seen, timing.track, segments), *damage.clipping(recording)]
        problems = (
            *offsets.timing_problems(segments, recording.frame_rate),
            *map(_head_problem, head),
            *damage.dead_frames(seen, recording.frame_rate),
            *sound,
        )
        match = offsets.to_match(timing, zero)
        yield Finding(recording.name, recording.seconds, problems, segments, head, match)


def _lost_sound(seen: Survey, track: Track, segments: Sequence[Segment]) -> Iterator[Problem]:
    """Digital silence while the speaker goes on moving."""
    motion = np.mean(track.picture**2, axis=1)
    times = np.arange(len(motion)) * track.step_seconds
    heard_at = times.copy()
    for segment in segments:
        inside = (times > segment.start - 1e-3) & (times < segment.end - 1e-3)
        heard_at[inside] += segment.offset_at(times[inside])
    for first, last in damage.dropouts(seen):
        during = (heard_at >= first) & (heard_at < last)
        filmed = during.sum() * track.step_seconds > (last - first) / 2
        if filmed and np.median(motion[during]) > _MOVING * np.median(motion):
            start, end = float(times[during][0]), float(times[during][-1] + track.step_seconds)
            message = f"no sound from {start:.1f} to {end:.1f} s, while the speaker moves"
            yield Problem("silent", start, end, message)


def _head_problem(move: HeadMove) -> Problem:
    message = (
        f"the head is {np.hypot(move.right, move.down):.1f} pixels and {abs(move.degrees):.1f} "
        f"degrees out of place from {move.start:.1f} to {move.end:.1f} s"
    )
    return Problem("head", move.start, move.end, message)


def _other_speaker(recording: Recording, usual: Recording) -> Problem:
    same_size = recording.frames.shape[1:] == usual.frames.shape[1:]
    message = (
        f"its {'anatomy' if same_size else 'image size'} differs from that of {usual.name}: "
        "another speaker, or another view"
    )
    return Problem("other_speaker", 0.0, recording.seconds, message)

"""The audit of a corpus: each check in turn, and their findings together.

`Auditor.fit` learns what is usual from some recordings, and `Auditor.check` applies that to others.
"""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import PyTree

from aai_jax.data.recording import Recording
from aai_jax.data.spool import streamed
from aai_jax.errors import InputError
from aai_jax.inversion.audit import damage, offsets
from aai_jax.inversion.audit.damage import Survey
from aai_jax.inversion.audit.findings import Finding, HeadMove, Problem, Segment, source_time
from aai_jax.inversion.audit.head import Template, track_head
from aai_jax.inversion.audit.pixels import shrink
from aai_jax.inversion.audit.sync import Ridge, SyncModel, Timing, synchronise
from aai_jax.inversion.audit.tracks import Source, Track, TrackMaker
from aai_jax.inversion.targets import Basis
from aai_jax.progress import progress

_MOVING = 0.6  # Of the recording's usual motion. A speaker at rest stays well below it.
_Surveys = dict[Recording, Survey]


def audit(recordings: Sequence[Recording]) -> list[Finding]:
    """A finding for each recording, in order. Audit a corpus whole: each one informs the others."""
    return Auditor.fit(recordings)[1]


class Speaker(NamedTuple):
    """What is usual in one speaker's recordings."""

    template: Template
    track_maker: TrackMaker
    sync: SyncModel
    zero: float  # The lag that counts as no offset.
    smallest_offset: float  # In lags.
    loudness: float
    is_recognisable: bool  # False where the images have no still anatomy, as in ultrasound.

    @classmethod
    def fit(cls, surveys: _Surveys, template: Template) -> tuple["Speaker", list[Finding]]:
        sources = [
            Source(each, seen.dead, track_head(each, seen, template))
            for each, seen in streamed(progress(surveys.items(), "checking heads"))
        ]
        track_maker, tracks = TrackMaker.fit(sources)
        sync, timings = synchronise(tracks)
        loudness = float(np.percentile(list(map(damage.loudness, surveys.values())), 75))
        is_recognisable = any(template.resembles(seen.means) for seen in surveys.values())
        zero, smallest = offsets.find_zero(timings)
        speaker = cls(template, track_maker, sync, zero, smallest, loudness, is_recognisable)
        return speaker, list(map(speaker._finding, streamed(sources), surveys.values(), timings))

    def check(self, recording: Recording, seen: Survey) -> Finding:
        source = Source(recording, seen.dead, track_head(recording, seen, self.template))
        return self._finding(source, seen, self.sync.time(self.track_maker.tracks(source)))

    def _finding(self, source: Source, seen: Survey, timing: Timing) -> Finding:
        recording, moves = source.recording, tuple(source.moves)
        segments = offsets.to_segments(timing, self.zero, self.smallest_offset, recording.seconds)
        if offsets.is_within_chance(segments, recording.seconds, self._is_usual_offset(timing)):
            segments = ()
        if damage.is_silent(seen, self.loudness):
            segments, sound = (), [Problem("silent", 0.0, recording.seconds, "there is no sound")]
        elif self.sync.is_misfit(timing):
            message = "the sound fits at no offset up to 1.3 s: is it another recording's?"
            sound = [Problem("misfit", 0.0, recording.seconds, message)]
        else:
            lost = _lost_sound(recording, seen, timing.track, segments)
            sound = [*lost, *damage.clipping(recording)]
        problems = (
            *offsets.timing_problems(segments, recording),
            *(_head_problem(move, recording) for move in moves),
            *damage.dead_frames(seen, recording),
            *sound,
        )
        match = offsets.to_match(timing, self.zero)
        return Finding(recording.name, recording.seconds, problems, segments, moves, match)

    def _is_usual_offset(self, timing: Timing) -> bool:
        """Whether most of the recordings are out of sync, and this one by as much."""
        usual, smallest = self.sync.beliefs.argmax(), self.smallest_offset
        is_alike = all(abs(leg.lag - usual) < smallest for leg in timing.path)
        return bool(is_alike and abs(usual - self.zero) >= smallest)

    def to_arrays(self) -> dict[str, PyTree]:
        return self._asdict() | {
            "template": dataclasses.asdict(self.template),
            "track_maker": self.track_maker._asdict() | self.track_maker.basis.to_checkpoint(),
            "sync": self.sync._asdict() | {"ridge": self.sync.ridge._asdict()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, PyTree]) -> "Speaker":
        maker, sync = arrays["track_maker"], arrays["sync"]
        return cls(
            Template(**arrays["template"]),
            TrackMaker(Basis(**maker["basis"]), maker["white_picture"], maker["white_sound"]),
            SyncModel(**sync | {"ridge": Ridge(**sync["ridge"])}),
            float(arrays["zero"]),
            float(arrays["smallest_offset"]),
            float(arrays["loudness"]),
            bool(arrays["is_recognisable"]),
        )


class Auditor(NamedTuple):
    """The speakers whom some recordings show. The one with the most seconds comes first."""

    speakers: list[Speaker]

    @classmethod
    def fit(
        cls, recordings: Sequence[Recording], strictly: bool = False
    ) -> tuple["Auditor", list[Finding]]:
        """Also gives the findings on these recordings, in order.

        `strictly` tells similar heads apart, at the risk of dividing one head's two days.
        """
        names = collections.Counter(recording.name for recording in recordings)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two recordings are named {repeated[0]}; rename one")
        in_turn = streamed(progress(recordings, "checking frames"))
        surveys = {each: damage.survey(each) for each in in_turn}
        findings = {each: _frames_only(each, seen) for each, seen in surveys.items()}
        living = {each: seen for each, seen in surveys.items() if not seen.is_lifeless}
        groups = sorted(
            _by_head(living, strictly), key=lambda group: -sum(it.seconds for it in group[0])
        )
        speakers = []
        for index, (group, template) in enumerate(groups):
            speaker, found = Speaker.fit(group, template)
            speakers.append(speaker)
            usual = next(iter(groups[0][0]))
            for each, finding in zip(group, found, strict=True):
                what = "anatomy" if each.image_shape == usual.image_shape else "image size"
                findings[each] = _of_speaker(
                    finding, index, f"its {what} differs from that of {usual.name}"
                )
        return cls(speakers), list(findings.values())

    def check(self, recording: Recording, strictly: bool = False) -> Finding:
        """The finding on another recording. It depends on no recording but the fitted ones."""
        seen = damage.survey(recording)
        if seen.is_lifeless:
            return _frames_only(recording, seen)
        difference = "its anatomy differs from that of the training recordings"
        for index, speaker in enumerate(self.speakers):
            same_size = speaker.template.image.shape == seen.means.shape[1:]
            if same_size and (
                not speaker.is_recognisable or speaker.template.resembles(seen.means, strictly)
            ):
                return _of_speaker(speaker.check(recording, seen), index, difference)
        return _of_speaker(_frames_only(recording, seen), None, difference)

    def to_arrays(self) -> dict[str, PyTree]:
        return {f"speaker{index}": each.to_arrays() for index, each in enumerate(self.speakers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, PyTree]) -> "Auditor":
        return cls([Speaker.from_arrays(arrays[f"speaker{n}"]) for n in range(len(arrays))])


def shows_head(recording: Recording, mean_frame: np.ndarray, strictly: bool = False) -> bool:
    """Whether a recording is of the head in a mean frame, where no more is known of that head."""
    seen = damage.survey(recording)
    template = Template.of([seen])
    is_recognisable = not seen.is_lifeless and template.resembles(seen.means)
    return not is_recognisable or template.resembles(
        shrink(mean_frame[None], seen.shrinkage), strictly
    )


def _by_head(surveys: _Surveys, strictly: bool) -> Iterator[tuple[_Surveys, Template]]:
    """Groups of recordings whose images differ by no more than a rigid move."""
    while surveys:
        size = next(iter(surveys)).image_shape
        sized = {each: seen for each, seen in surveys.items() if each.image_shape == size}
        template = Template.of(list(sized.values()))
        group = {
            each: seen for each, seen in sized.items() if template.resembles(seen.means, strictly)
        }
        group = group or sized
        yield group, template
        surveys = {each: seen for each, seen in surveys.items() if each not in group}


def _frames_only(recording: Recording, seen: Survey) -> Finding:
    problems = damage.dead_frames(seen, recording)
    return Finding(recording.name, recording.seconds, tuple(problems))


def _of_speaker(finding: Finding, speaker: int | None, difference: str) -> Finding:
    """Any speaker but the main one is a problem."""
    if speaker == 0:
        return finding
    message = f"{difference}: another speaker, or another view"
    stranger = Problem("other_speaker", 0.0, finding.seconds, message)
    return dataclasses.replace(finding, problems=(stranger, *finding.problems), speaker=speaker)


def _lost_sound(
    recording: Recording, seen: Survey, track: Track, segments: Sequence[Segment]
) -> Iterator[Problem]:
    """Digital silence while the speaker goes on moving."""
    motion = np.mean(track.picture**2, axis=1)
    times = np.arange(len(motion)) * track.step_seconds
    sound_times = times.copy()
    for segment in segments:
        inside = (times > segment.start - 1e-3) & (times < segment.end - 1e-3)
        sound_times[inside] += segment.offset_at(times[inside])
    for first, last in damage.dropouts(seen):
        during = (sound_times >= first) & (sound_times < last)
        filmed = during.sum() * track.step_seconds > (last - first) / 2
        if filmed and np.median(motion[during]) > _MOVING * np.median(motion):
            start, end = float(times[during][0]), float(times[during][-1] + track.step_seconds)
            message = f"no sound {_span(recording, start, end)}, while the speaker moves"
            yield Problem("silent", start, end, message)


def _span(recording: Recording, start: float, end: float) -> str:
    return f"from {source_time(recording, start):.1f} to {source_time(recording, end):.1f} s"


def _head_problem(move: HeadMove, recording: Recording) -> Problem:
    message = (
        f"the head is {np.hypot(move.right, move.down):.1f} pixels and {abs(move.degrees):.1f} "
        f"degrees out of place {_span(recording, move.start, move.end)}"
    )
    return Problem("head", move.start, move.end, message)

"""From a divided corpus to utterances: repair, constants and inputs, fitted on training data."""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.data.speakers import naming
from aai_jax.data.spool import is_spooled, spooled, streamed
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.audit import Finding, repair
from aai_jax.inversion.constants import Constants, Utterance
from aai_jax.inversion.front_ends import FrontEnd
from aai_jax.inversion.level import LevelModel
from aai_jax.inversion.stored import Fitted
from aai_jax.inversion.variation import tuning_needs_copies
from aai_jax.jobs.inversion import feature_cache
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.inversion.extraction import Copies, Extractor, Sound
from aai_jax.progress import is_watched, progress

# Sensors are read hundreds of times a second, but articulators hardly move above 20 Hz.
_MOST_TRACK_STEPS = 50

# Each split's recordings with their heads; also "test_repaired" and so on where that differs.
Sets = dict[str, list[tuple[Recording, int | None]]]
Utterances = dict[str, list[Utterance]]  # One speaker's, by set.


class Prepared(NamedTuple):
    """It holds no recording and no front end, so that it is small enough to pass to a process."""

    analyser: tuple[Any, ...]  # Each of these two lacks its first field.
    utterances: list[dict[str, list[tuple[Any, ...]]]]
    constants: list[Constants]

    def fitted(self, front_end: FrontEnd) -> Fitted:
        return Fitted(Analyser(front_end, *self.analyser), self.constants)

    def with_recordings(self, sets: Mapping[str, Sets]) -> dict[str, Utterances]:
        def joined(members: Sequence[tuple[Recording, Any]], rests: list) -> list[Utterance]:
            return [Utterance(it, *rest) for (it, _), rest in zip(members, rests, strict=True)]

        return {
            speaker: {name: joined(members, found[name]) for name, members in own.items()}
            for (speaker, own), found in zip(sets.items(), self.utterances, strict=True)
        }


def sets_of(corpus: Corpus, audit: Audit | None, with_repair: bool) -> Sets:
    """One speaker's. Nothing scores the raw training frames, so "train" is repaired in place."""
    if audit is None:
        return {split: [(it, 0) for it in members] for split, members in corpus.splits.items()}
    by_name, sets = {finding.name: finding for finding in audit.findings}, Sets()
    for split, recordings in corpus.splits.items():
        sets[split] = raw = [(each, by_name[each.name].speaker) for each in recordings]
        if with_repair and (mended := _repaired(recordings, by_name)) and mended != raw:
            sets["train" if split == "train" else f"{split}_repaired"] = mended
    return sets


def _repaired(
    recordings: Sequence[Recording], findings: Mapping[str, Finding]
) -> list[tuple[Recording, int | None]]:
    """Frames that repair had to copy go back to the disk, if that is where they came from."""
    pieces: list[tuple[Recording | None, int | None]] = []

    def copies() -> Iterator[Recording]:
        for each in streamed(recordings):
            for piece in repair([each], [findings[each.name]]):
                is_copy = is_spooled(each.frames) and not is_spooled(piece.frames)
                pieces.append((None if is_copy else piece, findings[each.name].speaker))
                if is_copy:
                    yield piece

    on_disk = iter(spooled(copies()))
    return [(piece or next(on_disk), head) for piece, head in pieces]


def step_rate(corpus: Corpus) -> float:
    """The network's steps in a second: the frame rate that most of the training speech has."""
    seconds = collections.Counter[float]()
    for each in corpus.train:
        seconds[each.frame_rate] += round(each.seconds * 1000)
    rate = seconds.most_common(1)[0][0]
    return rate / math.ceil(rate / _MOST_TRACK_STEPS) if corpus.train[0].channels else rate


def prepare(
    config: ConfigDict,
    sets: Mapping[str, Sets],
    front_end: FrontEnd,
    rate: float,
    analyser: Analyser | None = None,
    constants: Sequence[Constants] = (),
) -> Prepared:
    """Fits the `analyser` and each speaker's `constants`, unless they are given."""
    speakers = []
    in_turn = progress(sets.items(), "speakers", disable=len(sets) == 1 or not is_watched())
    for (name, own), stored in itertools.zip_longest(in_turn, constants):
        with naming(name if len(sets) > 1 else ""):
            speakers.append(_fit_speaker(own, config.components, rate, stored))

    train = [each for _, own in speakers for each in own.get("train", ())]
    seconds = sum(each.recording.seconds for each in train)
    is_brief_tuning = config.init_from and analyser and not tuning_needs_copies(analyser, seconds)
    wanted = 0 if is_brief_tuning else config.voices.copies
    copies = Copies.of_corpus(wanted, seconds) if train else Copies()
    sounds = {
        each.recording: Sound.of(each, fitted.levels, rate, copies if name == "train" else Copies())
        for fitted, own in speakers
        for name, members in own.items()
        for each in members
    }
    feature_cache.forget_unused()
    extractor = Extractor(front_end, rate, changes_voices=copies.number > 0)
    if analyser is None:
        training = [sounds[each.recording] for each in train]
        analyser = extractor.fit(training, config.get("encoder_axes", 0))
    inputs = dict(zip(sounds, extractor.inputs(analyser, list(sounds.values())), strict=True))
    utterances = [
        {
            name: [_with_inputs(each, inputs[each.recording])[1:] for each in members]
            for name, members in own.items()
        }
        for _, own in speakers
    ]
    return Prepared(analyser[1:], utterances, [fitted for fitted, _ in speakers])


def _with_inputs(utterance: Utterance, arrays: feature_cache.Arrays) -> Utterance:
    return utterance._replace(inputs=arrays["inputs"], other_voices=arrays.get("other_voices"))


def _fit_speaker(
    sets: Sets, components: int, rate: float, stored: Constants | None
) -> tuple[Constants, Utterances]:
    levels = stored.levels if stored else LevelModel.fit([it.audio for it, _ in sets["train"]])
    distinct = dict(itertools.chain(*sets.values()))
    found = {it: Utterance.of(it, levels, head) for it, head in streamed(distinct.items())}
    constants = stored or Constants.fit([found[it] for it, _ in sets["train"]], levels, components)
    if "train" in sets:
        learnt_from = [*sets["train"], *(sets.get("valid_repaired") or sets["valid"])]
        for recording, _ in streamed(learnt_from):
            found[recording] = found[recording].with_frames_encoded(constants.target, rate)
    return constants, {name: [found[it] for it, _ in members] for name, members in sets.items()}

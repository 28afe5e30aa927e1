"""Texts that several speakers read. A text that tests for one speaker trains for none."""

import collections
import dataclasses
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording, whole_name
from aai_jax.data.speakers import listed, naming
from aai_jax.data.texts import group_texts, may_be_one_text, names_of_texts, transcript_of
from aai_jax.errors import InputError

log = logging.getLogger(__name__)

_ENDING = 4  # Words or phones. A cut in time changes a transcript, but not how it ends.


class _Reading(NamedTuple):
    """One whole recording, which may lie in several pieces."""

    speaker: str
    name: str
    titles: frozenset[str]  # The name's text, with and without the speaker's own name.
    transcript: tuple[str, ...]
    has_words: bool
    splits: frozenset[str]

    @property
    def is_cut(self) -> bool:
        return len(self.splits) > 1

    @property
    def keys(self) -> list[str | tuple[str, ...]]:
        """Two readings of one text have at least one of these in common."""
        said = {self.transcript, self.transcript[-_ENDING:]} - {()}
        return [*self.titles, *said]


def keep_test_texts_out(
    speakers: Mapping[str, Corpus], kept: Sequence[str], rule: int
) -> dict[str, Corpus]:
    """The `kept` speakers, without training or validation on what any other speaker tests."""
    readings = list(_readings(speakers))
    tested = collections.defaultdict(list)
    for reading in readings:
        if "test" in reading.splits:
            for key in reading.keys:
                tested[key].append(reading)
    leaking = collections.defaultdict(set)
    for reading in readings:
        tests = (test for key in reading.keys for test in tested.get(key, ()))
        if reading.splits != {"test"} and any(_gives_away(reading, test) for test in tests):
            leaking[reading.speaker].add(reading.name)
    cleaned = {}
    for name in kept:
        with naming(name):
            own = speakers[name]
            cleaned[name] = _without(own, leaking[name], rule) if leaking[name] else own
    return cleaned


def _gives_away(reading: _Reading, test: _Reading) -> bool:
    if reading.speaker == test.speaker:
        return False
    if reading.is_cut and test.is_cut and "test" in reading.splits:
        return False  # Both test on the ending, and train on what comes before it.
    if reading.transcript and reading.transcript == test.transcript:
        return True
    are_namesakes = bool(reading.titles & test.titles)
    if reading.has_words != test.has_words:  # Words cannot be compared with phones.
        return are_namesakes
    is_plausible = are_namesakes or reading.is_cut or test.is_cut
    return is_plausible and may_be_one_text(reading.transcript, test.transcript)


def _without(corpus: Corpus, names: set[str], rule: int) -> Corpus:
    """Leaves these recordings and their repetitions out of training and validation."""
    learnt = [*corpus.train, *corpus.valid]
    text_of = group_texts(learnt)
    texts = {text_of[each.name] for each in learnt if whole_name(each.name) in names}
    gone = [each for each in learnt if text_of[each.name] in texts]
    shown = listed(list(dict.fromkeys(whole_name(each.name) for each in gone)))
    log.info("Left out for %s, as another speaker is tested on the text: %s", corpus.speaker, shown)
    train, valid = ([it for it in own if it not in gone] for own in (corpus.train, corpus.valid))
    if not train:
        raise InputError(
            f"no recording is left to train on, as other speakers are tested on {shown}; give "
            "all speakers the same test texts, in train/ and test/ folders"
        )
    return dataclasses.replace(corpus, train=train, valid=valid).filled(rule)


def _readings(speakers: Mapping[str, Corpus]) -> Iterator[_Reading]:
    pieces: dict[tuple[str, str], list[tuple[str, Recording]]] = collections.defaultdict(list)
    anonymous = []
    for speaker, corpus in speakers.items():
        for split, members in corpus.splits.items():
            for each in members:
                pieces[speaker, whole_name(each.name)].append((split, each))
        names = list(dict.fromkeys(whole_name(each.name) for each in corpus.recordings))
        anonymous += _without_speaker(names, speaker)
    # All together, so that every speaker's names are read by the same rule.
    titles = zip(*map(names_of_texts, zip(*anonymous, strict=True)), strict=True)
    for ((speaker, name), own), title in zip(pieces.items(), titles, strict=True):
        phones = tuple(phone for _, each in own for phone in each.phones)
        transcript = transcript_of(dataclasses.replace(own[0][1], phones=phones))
        has_words = any(phone.word for phone in phones)
        splits = frozenset(split for split, _ in own)
        yield _Reading(speaker, name, frozenset(title) - {""}, transcript, has_words, splits)


def _without_speaker(names: Sequence[str], speaker: str) -> list[tuple[str, str]]:
    """Each name without the speaker's folder, and again without what all call the speaker.

    That is the speaker's name, or else a part before the first `_` which all the names share.
    """
    paths = [name.lower().split("/") for name in names]
    stems = [path[-1] for path in paths]
    prefixes = {stem.partition("_")[0] for stem in stems}
    if all(speaker in stem for stem in stems):
        own = speaker
    else:
        own = prefixes.pop() if len(prefixes) == 1 < len(stems) else ""
    folders = [[part for part in path[:-1] if part != speaker] for path in paths]
    return [
        ("/".join([*folder, stem]), "/".join([*folder, _without_word(stem, own)]))
        for folder, stem in zip(folders, stems, strict=True)
    ]


def _without_word(stem: str, word: str) -> str:
    """Takes it where it stands alone, as the second `a` of `take_a_1` does, or else anywhere."""
    shorter, count = re.subn(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "", stem, count=1)
    return shorter if count else stem.replace(word, "", 1)
